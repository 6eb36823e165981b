package adaptive

import (
	"hash/maphash"
	"strings"
	"sync/atomic"
)

const (
	// maxRoutes bounds the table. Later routes are counted together as overflowRoute.
	maxRoutes     = 2000
	overflowRoute = "other"
	maxNameBytes  = 256
	tableSize     = 4096
)

type route struct {
	// The request path writes these without the lock. They fill a cache line,
	// so that writing them does not slow the lookups that read the name.
	arrived, succeeded atomic.Uint64
	// skip is the sampling stride less one. The stride is a power of two.
	skip atomic.Uint64
	_    [40]byte

	name string

	group *group
	// held is the slots that the route's timed requests stand for.
	held, waiting int
	usualHeld     float64
	counts        routeCounts
	baseline
	dip       dip
	suspicion routeSuspicion
	surge     surge
	mix       mix
	standing  standing
	history   demandHistory
	recent    float64 // mean latency of late
	// overtaken is the latest start of a request that has succeeded.
	overtaken float64

	strideSince float64
	strideTimed int
}

// routeTable is an open-addressed table that only grows, so that it can be read with no lock.
type routeTable struct {
	seed     maphash.Seed
	cells    [tableSize]atomic.Pointer[route]
	overflow atomic.Pointer[route]
	all      []*route // under the gate's lock
}

// find returns the route, or else the cell where it belongs.
func (t *routeTable) find(name string) (*route, *atomic.Pointer[route]) {
	for i := maphash.String(t.seed, name); ; i++ {
		cell := &t.cells[i%tableSize]
		if r := cell.Load(); r == nil || r.name == name {
			return r, cell
		}
	}
}

func (g *Gate) route(name string) *route {
	if r, _ := g.routes.find(name); r != nil {
		return r
	}
	return g.addRoute(cleanName(name))
}

func (g *Gate) addRoute(name string) *route {
	t := &g.routes
	if r, _ := t.find(name); r != nil {
		return r
	}
	if r := t.overflow.Load(); r != nil {
		return r
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	full := len(t.all) >= maxRoutes
	if full {
		name = overflowRoute
	}
	r, cell := t.find(name)
	if r == nil {
		r = &route{name: strings.Clone(name), group: g.rest}
		t.all = append(t.all, r)
		cell.Store(r)
	}
	if full {
		t.overflow.Store(r)
	}
	return r
}

// cleanName makes a name short and valid enough to be a metric label.
func cleanName(name string) string {
	return strings.ToValidUTF8(name[:min(len(name), maxNameBytes)], "?")
}
