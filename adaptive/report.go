package adaptive

import (
	"cmp"
	"math"
	"slices"

	"github.com/headroom/headroom/admit"
)

// calmSaturation is the most that saturation reads while nothing is refused,
// so that 1 or more always means overload.
const calmSaturation = 0.95

// learntCapacities remembers what each group could do, after its cap is gone.
type learntCapacities struct {
	groups [maxGroups]learntCapacity
	// load is the latest demand over capacity for the fullest of them, measured at readAt.
	load, readAt float64
}

type learntCapacity struct {
	perSecond float64
	local     bool
}

// Saturation returns demand over capacity.
func (g *Gate) Saturation() admit.Saturation {
	g.lock()
	defer g.unlock()
	return g.saturation()
}

func (g *Gate) saturation() admit.Saturation {
	var result admit.Saturation
	if g.system != nil {
		result.Local = min(g.system.Signals().OwnCPU.Value, calmSaturation)
	}
	result.Downstream = min(g.learntLoad(), calmSaturation)
	for _, grp := range append([]*group{g.rest}, g.groups...) {
		switch {
		case !grp.overloaded():
		case grp.local:
			result.Local = max(result.Local, grp.saturation())
		default:
			result.Downstream = max(result.Downstream, grp.saturation())
		}
	}
	return result
}

func (grp *group) saturation() float64 {
	// A dependency that serves nothing has no finite ratio.
	const most = 100
	capacity := cmp.Or(grp.capacity, grp.throughput)
	switch {
	case grp.overloaded() && (grp.outage.since > 0 || capacity == 0):
		return most
	case grp.overloaded():
		return clamp(grp.demand/capacity, 1, most)
	case capacity == 0:
		return 0
	}
	return min(grp.demand/capacity, calmSaturation)
}

func (g *Gate) learntLoad() float64 {
	l := &g.learnt
	elapsed := g.now - l.readAt
	if elapsed < 1 {
		return l.load
	}
	var arrivals [maxGroups + 1]float64
	for _, r := range g.routes.all {
		arrived := r.arrived.Load()
		arrivals[r.standing.learnt] += float64(arrived - r.standing.learntArrived)
		r.standing.learntArrived = arrived
	}
	l.load, l.readAt = 0, g.now
	for i, capacity := range l.groups {
		if capacity.perSecond == 0 || capacity.local {
			continue
		}
		possible := capacity.perSecond * elapsed
		capped := slices.ContainsFunc(g.groups, func(grp *group) bool { return grp.index == i })
		if !capped && arrivals[i+1] > 1.1*possible+2*math.Sqrt(possible) {
			l.groups[i] = learntCapacity{} // it takes more than that now, with no queue
			continue
		}
		l.load = max(l.load, arrivals[i+1]/possible)
	}
	return l.load
}

// Report fills in the gate's part of a snapshot.
func (g *Gate) Report(snapshot *admit.Snapshot) {
	// The first pass lifts the caps that have been idle, which only happens on the way out.
	g.lock()
	g.unlock()
	g.lock()
	snapshot.Saturation = g.saturation()
	snapshot.Tenants = g.tenants.heaviest()
	snapshot.Refusals = slices.Clone(g.counts.refusals)
	snapshot.LimitChanges = slices.Clone(g.counts.limitChanges)
	snapshot.Routes = make([]admit.RouteState, len(g.routes.all))
	uncapped := len(g.routes.all)
	for i, r := range g.routes.all {
		snapshot.Routes[i] = r.state()
		snapshot.InFlight += snapshot.Routes[i].InFlight
	}
	for _, grp := range g.groups {
		snapshot.Groups = append(snapshot.Groups, grp.state(len(grp.members)))
		uncapped -= len(grp.members)
	}
	if g.rest.capping() {
		snapshot.Groups = append(snapshot.Groups, g.rest.state(uncapped))
	}
	g.unlock()
	slices.SortFunc(snapshot.Routes, func(a, b admit.RouteState) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(snapshot.Groups, func(a, b admit.GroupState) int { return cmp.Compare(a.Name, b.Name) })
}

func (r *route) state() admit.RouteState {
	c := &r.counts
	state := admit.RouteState{
		Name: r.name, Success: r.succeeded.Load(), Overloaded: c.overloaded, Ignored: c.ignored.Load(),
		Refused: c.refused, Cancelled: c.cancelled, ShadowRefused: c.shadowRefused,
		Waited: c.waited, WaitTime: duration(c.waitTime), Latency: duration(r.recent), Baseline: duration(r.mean),
	}
	// Arrivals are read last, so that in-flight is never negative.
	ended := state.Success + state.Overloaded + state.Ignored + state.Refused + state.Cancelled
	state.InFlight = int(r.arrived.Load()-ended) - r.waiting
	if r.group.capping() {
		state.Group = r.group.name
	}
	return state
}

func (grp *group) state(routes int) admit.GroupState {
	return admit.GroupState{
		Name: grp.name, Limit: grp.shownLimit(), InFlight: grp.held, Waiting: grp.queue.size, Routes: routes,
		Latency: duration(grp.latency), Baseline: duration(grp.baseline), Throughput: grp.throughput,
		Saturation: grp.saturation(), Local: grp.local, Workers: grp.workers, RefusingSince: grp.refusingSince,
	}
}
