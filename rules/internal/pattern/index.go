package pattern

import (
	"context"
	"slices"
	"strings"

	"github.com/headroom/headroom/admit"
)

// Index holds patterns, each with an id. The time of a search depends on the
// request and on what it matches; only expressions are tried one by one.
// The zero value is empty. Once filled, it is safe for concurrent use.
type Index struct {
	always      []entry
	names       map[string][]entry
	expressions []entry
	anyHost     *node
	hosts       map[string]*node
	// readsPath says that some pattern needs more of a request than its route name.
	readsPath bool
}

type entry struct {
	pattern *Pattern
	id      int32
}

// node is one position in a tree of path segments.
type node struct {
	literals map[string]*node // in lower case
	wild     *node
	// here are the patterns that end at this position, and below those that take all that follows.
	here, below []entry
}

// Add adds a pattern.
func (x *Index) Add(p *Pattern, id int32) {
	e := entry{p, id}
	if x.names == nil {
		x.names, x.hosts, x.anyHost = map[string][]entry{}, map[string]*node{}, new(node)
	}
	switch p.kind {
	case everything:
		x.always = append(x.always, e)
	case expression:
		x.expressions, x.readsPath = append(x.expressions, e), true
	case named:
		x.names[p.route] = append(x.names[p.route], e)
	case path:
		x.names[p.route], x.readsPath = append(x.names[p.route], e), true
		root := x.anyHost
		if p.host != "" {
			root = child(x.hosts, p.host)
		}
		root.add(e)
	}
}

func (n *node) add(e entry) {
	for _, segment := range e.pattern.segments {
		switch {
		case segment.wild && n.wild == nil:
			n.wild = new(node)
		case !segment.wild && n.literals == nil:
			n.literals = map[string]*node{}
		}
		if segment.wild {
			n = n.wild
		} else {
			n = child(n.literals, string(appendLower(nil, segment.text)))
		}
	}
	if e.pattern.ending == subtree {
		n.below = append(n.below, e)
	} else {
		n.here = append(n.here, e)
	}
}

func child(children map[string]*node, name string) *node {
	if children[name] == nil {
		children[name] = new(node)
	}
	return children[name]
}

func appendLower(buffer []byte, text string) []byte {
	for i := range len(text) {
		c := text[i]
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		buffer = append(buffer, c)
	}
	return buffer
}

// Find fills in search for a request. A request with no path is matched as if
// its route name, such as "GET /orders", were its method and path. Find is false
// for a path that is too long to be read in all of its ways.
func (x *Index) Find(ctx context.Context, request *admit.Request, search *Search) bool {
	search.Hits, search.readings, search.route = search.Hits[:0], search.readings[:0], request.Route
	for _, e := range x.always {
		search.hit(e, byName)
	}
	if x.readsPath && !x.findByPath(ctx, request, search) {
		return false
	}
	for _, e := range x.names[request.Route] {
		if e.pattern.kind == named || !search.has(e) {
			search.hit(e, byName)
		}
	}
	return true
}

func (x *Index) findByPath(ctx context.Context, request *admit.Request, search *Search) bool {
	method, host, path := x.target(ctx, request)
	search.method, search.givenMethod, search.givenHost = strings.ToUpper(method), method, host
	if path != "" {
		if search.readings = appendReadings(search.readings, path); len(search.readings) == 0 {
			return false
		}
	}
	var ownHost *node
	if len(x.hosts) > 0 {
		ownHost = x.hosts[HostName(host)]
	}
	for i, reading := range search.readings {
		reading = strings.TrimSuffix(reading, "/")
		search.walk(x.anyHost, reading, int32(i))
		search.walk(ownHost, reading, int32(i))
	}
	for _, e := range x.expressions {
		if p := e.pattern; p.exactRegexp.MatchString(request.Route) || slices.ContainsFunc(search.readings, p.regexp.MatchString) {
			search.hit(e, byName)
		}
	}
	return true
}

func (x *Index) target(ctx context.Context, request *admit.Request) (method, host, path string) {
	if attributes := request.Attributes; attributes != nil {
		method, path = attributes.Attribute(ctx, admit.Method, ""), attributes.Attribute(ctx, admit.Path, "")
		if len(x.hosts) > 0 {
			host = attributes.Attribute(ctx, admit.Host, "")
		}
	}
	switch {
	case path != "":
		return method, host, path
	case method != "": // as in "GET http://example.com"
		return method, host, "/"
	}
	return splitRoute(request.Route)
}

// Covering returns the ids of the patterns that cover p.
func (x *Index) Covering(p *Pattern) (ids []int32) {
	search := Search{method: p.method}
	for _, e := range slices.Concat(x.always, x.names[p.route]) {
		search.hit(e, byName)
	}
	if p.kind == path {
		var sample strings.Builder
		for _, segment := range p.segments {
			sample.WriteString("/" + segment.text)
		}
		search.walk(x.anyHost, sample.String(), 0)
		search.walk(x.hosts[p.host], sample.String(), 0)
	}
	for _, hit := range search.Hits {
		if hit.pattern.covers(p) {
			ids = append(ids, hit.ID)
		}
	}
	return ids
}
