// Package routename derives a bounded set of route names from request paths,
// for servers whose router cannot be asked.
//
// Paths are kept in a tree with one level for each segment. A segment becomes
// "{id}" if it looks like one (42, a UUID, a hash), or if its position has been
// seen to take many values (/users/ada, /users/bob, ...). Only requests that
// were served teach the tree, so a scanner's 404s neither turn a position into
// "{id}" nor use the room that real routes need.
package routename

import (
	"hash/maphash"
	"math/rand/v2"
	"path"
	"strings"
	"sync"
	"sync/atomic"
)

// other is the name of a path that has not earned one of its own.
const other = "other"

// The fewer names are left, the more a new one must show. Each constant is the
// number of names at which that kind of evidence stops being enough. The last
// is below the number of routes that the gate tracks.
const (
	roomOnSight    = 200  // the path was asked for
	roomOnceServed = 800  // it was served
	roomOnRepeat   = 1400 // it was served again and again
	roomForLearnt  = 1800 // and it stands for the many values of a position
)

const (
	maxDepth = 8 // deeper segments are named "..."
	// settledHits is the number of replies after which a name has nothing left to teach.
	settledHits = 32
	// repeatVotes is the lead that a path needs over others in its ballot.
	repeatVotes = 4
)

// Namer names routes. It is safe for concurrent use, and naming a known route
// takes no lock and allocates nothing. The zero value is ready to use.
type Namer struct {
	root node

	mu      sync.Mutex
	seed    maphash.Seed
	names   atomic.Int32
	ballots [512]ballot
}

// Name returns the route's name, such as "GET /users/{id}"; an RPC, or a
// request with no method, is named by its path alone.
//
// If curious is true and the request is then served, the
// caller should tell Served.
func (n *Namer) Name(method, urlPath string) (name string, curious bool) {
	verb, urlPath := verbIndex(method, urlPath), clean(urlPath)
	found, pooled := n.root.find(urlPath, verb)
	if found == nil && n.names.Load() < roomOnSight {
		n.mu.Lock()
		defer n.mu.Unlock()
		found = n.grow(urlPath, verb, roomOnSight)
	}
	if found == nil {
		return other, true
	}
	return found.name, found.hits.Load() < settledHits || pooled && rand.N(4) == 0
}

// Served records that the server has a handler for this method and path.
func (n *Namer) Served(method, urlPath string) {
	verb, urlPath := verbIndex(method, urlPath), clean(urlPath)
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.seed == (maphash.Seed{}) {
		n.seed = maphash.MakeSeed()
	}
	n.promoteFirstSegment(urlPath)
	learnt := n.observe(urlPath)
	found := n.grow(urlPath, verb, roomOnceServed)
	if found == nil && n.vote(n.root.spell(urlPath, verb)) {
		room := int32(roomOnRepeat)
		if learnt {
			room = roomForLearnt
		}
		found = n.grow(urlPath, verb, room)
	}
	if found != nil && found.hits.Load() < settledHits {
		found.hits.Add(1)
	}
}

// observe counts the path's segments at their positions, as far as the tree
// goes. It reports whether a position below the first was learnt to hold ids.
func (n *Namer) observe(urlPath string) (learnt bool) {
	at := &n.root
	for depth, segment := range segments(urlPath) {
		if !looksLikeID(segment) {
			at.count(uint32(maphash.String(n.seed, segment)))
		}
		learnt = learnt || depth > 0 && at.variable.Load()
		if at = at.child(at.key(segment)); at == nil {
			break
		}
		at.hits = min(at.hits+1, maxHits)
	}
	return learnt
}

// promoteFirstSegment gives a first segment that keeps coming back its own
// branch. A server that answers every path (a single-page application) has its
// first position filled by any scanner, and its real routes must outlive that.
func (n *Namer) promoteFirstSegment(urlPath string) {
	root := &n.root
	if !root.variable.Load() || len(root.branches()) >= manyServices || n.names.Load() >= roomOnRepeat {
		return
	}
	first, _, _ := strings.Cut(urlPath[1:], "/")
	if !looksLikeID(first) && root.child(first) == nil && n.vote(first) {
		root.add(first)
	}
}

// grow returns the path's route, adding it if fewer than room names were given out.
func (n *Namer) grow(urlPath string, verb int, room int32) *route {
	if found, _ := n.root.find(urlPath, verb); found != nil || n.names.Load() >= room {
		return found
	}
	added := &route{name: n.root.spell(urlPath, verb)}
	at := &n.root
	for _, segment := range segments(urlPath) {
		at = at.add(at.key(segment))
	}
	at.routes[verb].Store(added)
	n.names.Add(1)
	return added
}

// ballot is a majority vote among the strings that hash to it: one that keeps
// coming back wins, and strings that come once cancel each other.
type ballot struct {
	leader uint64
	lead   int
}

func (n *Namer) vote(candidate string) (won bool) {
	hash := maphash.String(n.seed, candidate)
	b := &n.ballots[hash%uint64(len(n.ballots))]
	switch {
	case b.leader == hash || b.lead == 0:
		b.leader = hash
		b.lead++
	default:
		b.lead--
	}
	if won = b.lead >= repeatVotes; won {
		b.lead = 0
	}
	return won
}

func clean(urlPath string) string {
	if !strings.HasPrefix(urlPath, "/") {
		return "/"
	}
	if strings.Contains(urlPath, "/.") {
		return path.Clean(urlPath)
	}
	return urlPath
}
