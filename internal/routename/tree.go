package routename

import (
	"maps"
	"slices"
	"strings"
	"sync/atomic"
)

// A position that has served more distinct values than this holds ids. The
// first segment, and the methods of an RPC service, can really have many.
const (
	manyValues   = 64
	manyServices = 200
)

// maxHits stops a count long before it could overflow.
const maxHits = 1 << 20

type route struct {
	name string
	hits atomic.Int32
}

// branches is a node's children. Most nodes have one, which is found without hashing.
type branches struct {
	byKey   map[string]*node
	onlyKey string
	only    *node
}

// node is a path prefix, and the position that follows it. Its atomic fields
// are read with no lock; the rest, and all writes, need the Namer's.
type node struct {
	children atomic.Pointer[branches]
	// variable says that a segment with no branch of its own is an id.
	variable atomic.Bool
	routes   [len(verbs)]atomic.Pointer[route]

	// values are the hashes of the distinct segments served at this position.
	values []uint32
	narrow bool // the position turns variable at manyValues
	hits   int32
}

func (n *node) child(key string) *node {
	children := n.children.Load()
	switch {
	case children == nil:
		return nil
	case children.only == nil:
		return children.byKey[key]
	case children.onlyKey == key:
		return children.only
	}
	return nil
}

// branches returns the children, which must not be changed.
func (n *node) branches() map[string]*node {
	if children := n.children.Load(); children != nil {
		return children.byKey
	}
	return nil
}

func (n *node) setBranches(byKey map[string]*node) {
	children := &branches{byKey: byKey}
	if len(byKey) == 1 {
		for children.onlyKey, children.only = range byKey {
		}
	}
	n.children.Store(children)
}

// key returns the branch that a segment belongs to: itself, or a placeholder.
func (n *node) key(segment string) string {
	if n.child(segment) == nil && n.takesForID(segment) {
		return id
	}
	return segment
}

func (n *node) takesForID(segment string) bool {
	return segment != deeper && (n.variable.Load() || looksLikeID(segment))
}

// find returns the path's route, or nil. pooled says that the path's first
// segment was taken for an id only because that position has many values.
func (n *node) find(urlPath string, verb int) (found *route, pooled bool) {
	for depth, segment := range segments(urlPath) {
		next := n.child(segment)
		if next == nil {
			pooled = pooled || depth == 0 && n.variable.Load()
			if next = n.child(id); next == nil || !n.takesForID(segment) {
				return nil, pooled
			}
		}
		n = next
	}
	return n.routes[verb].Load(), pooled
}

// spell returns the name that the path has, or would have once added.
func (n *node) spell(urlPath string, verb int) string {
	var keys []string
	for _, segment := range segments(urlPath) {
		key := n.key(segment)
		keys = append(keys, key)
		if n = n.child(key); n == nil {
			n = &node{}
		}
	}
	return strings.TrimPrefix(verbs[verb]+" /", " ") + strings.Join(keys, "/")
}

// add returns the branch for key, making it if need be.
func (n *node) add(key string) *node {
	if child := n.child(key); child != nil {
		return child
	}
	children := make(map[string]*node, len(n.branches())+1)
	maps.Copy(children, n.branches())
	child := &node{narrow: !strings.Contains(key, ".")}
	children[strings.Clone(key)] = child // the key is part of a path of any length
	n.setBranches(children)
	return child
}

// count notes a value served at this position, and turns the position variable
// when it has had too many.
func (n *node) count(hash uint32) {
	if n.variable.Load() || slices.Contains(n.values, hash) {
		return
	}
	n.values = append(n.values, hash)
	if len(n.values) > manyServices || n.narrow && len(n.values) > manyValues {
		n.values = nil
		n.variable.Store(true)
		n.keepOutstanding()
	}
}

// keepOutstanding drops the branches that were ids all along. Those that were
// far busier than the usual one stay, such as /users/me among user names.
func (n *node) keepOutstanding() {
	old := n.branches()
	if len(old) == 0 {
		return
	}
	var hits []int32
	for child := range maps.Values(old) {
		hits = append(hits, max(child.hits, 1))
	}
	slices.Sort(hits)
	usual := hits[len(hits)/2]
	kept := maps.Clone(old)
	maps.DeleteFunc(kept, func(key string, child *node) bool { return key != id && child.hits < 4*usual })
	n.setBranches(kept)
}
