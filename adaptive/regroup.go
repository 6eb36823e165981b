package adaptive

import (
	"math"
	"slices"
	"strconv"
)

func (g *Gate) found() *group {
	index := 0
	for slices.ContainsFunc(g.groups, func(grp *group) bool { return grp.index == index }) {
		index++
	}
	grp := &group{
		gate: g, index: index, name: "group-" + strconv.Itoa(index+1), law: g.settings.Algorithm(),
		limit: math.Inf(1), ceiling: math.Inf(1), founded: g.now, areaAt: g.now, lastFull: g.now, lastSuccess: g.now,
	}
	grp.period.since = g.now
	grp.limit = grp.bound(grp.limit)
	for _, r := range g.routes.all {
		r.standing.affinity[index] = 0
		r.standing.barred &^= 1 << index
		if r.standing.learnt == index+1 {
			r.standing.learnt = 0
		}
	}
	g.learnt.groups[index] = learntCapacity{}
	g.groups = append(g.groups, grp)
	return grp
}

// take moves a route into the group, with its requests in flight and waiting.
func (grp *group) take(r *route, belongs float64) {
	from := r.group
	var waiters []*Slot
	if r.waiting > 0 {
		waiters = slices.DeleteFunc(from.queue.waiters(), func(s *Slot) bool { return s.route != r })
	}
	from.hold(-r.held)
	if from.adaptive() {
		from.members = slices.DeleteFunc(from.members, func(member *route) bool { return member == r })
	}
	r.group = grp
	grp.hold(r.held)
	for _, s := range waiters {
		from.queue.remove(s)
		grp.queue.add(s)
	}
	r.suspicion = routeSuspicion{}
	r.mix.studying, r.mix.quick = false, 0
	r.standing.belongs = belongs
	if grp.adaptive() {
		grp.members = append(grp.members, r)
		r.standing.learnt = grp.index + 1
		r.timeAll()
		if !from.adaptive() {
			r.history.joined = arrivalMark{grp.gate.now, r.arrived.Load()}
		}
		if r.weight > 0 {
			r.lesson.reset()
		}
		if grp.baseline == 0 {
			grp.expect(r)
		} else if r.mean == 0 {
			r.set(grp.baseline, priorSpread, 0)
		}
	}
}

// release frees a route that does not queue with the group. If many of its requests
// wait, it gets a cap of its own: let go at once, they could swamp another bottleneck.
func (grp *group) release(r *route) {
	const many = 8
	g := grp.gate
	r.standing.barred |= 1 << grp.index
	if r.waiting < many || len(g.groups) == maxGroups {
		g.rest.take(r, 0)
		r.standing.learnt = 0
		return
	}
	demand := float64(grp.period.arrivals*r.waiting) / float64(grp.queue.size) / (g.now - grp.period.since)
	own := g.found()
	own.take(r, 0)
	own.growing, own.young = true, grp.young
	own.setLimit(max(2*demand*r.mean, float64(r.held), 4), "congestion", r.name+" does not queue with "+grp.subject())
}

func (grp *group) absorb(other *group) {
	share := min(other.limit, float64(other.held)+1)
	grp.young = grp.young || other.young
	grp.probe.resume += share
	grp.probe.joined += share
	grp.setLimit(grp.limit+share, "merged", other.subject()+" queues with "+grp.subject())
	other.announce(other.limit, math.Inf(1), "merged", other.subject()+" moves to "+grp.name)
	other.dissolve(grp)
}

// dissolve ends the group and hands its routes and waiters to another.
func (grp *group) dissolve(into *group) {
	g := grp.gate
	grp.setOverloaded(false)
	// Waiters move in one pass, so that take need not look for each route's.
	waiters := grp.queue.waiters()
	for _, s := range waiters {
		grp.queue.remove(s)
		s.route.waiting--
	}
	members := grp.members
	grp.members = nil
	for _, r := range members {
		into.take(r, 0)
	}
	for _, s := range waiters {
		into.queue.add(s)
		s.route.waiting++
	}
	g.groups = slices.DeleteFunc(g.groups, func(other *group) bool { return other == grp })
}

// takeOnWorkers gives a route the cap that Worker requests need from their first.
func (g *Gate) takeOnWorkers(r *route) {
	const firstLimit = 4
	if !r.group.adaptive() {
		if len(g.groups) == maxGroups {
			g.groupWithExcess([]*route{r}, 0, 0).take(r, 0)
		} else {
			g.found().take(r, 0)
		}
	}
	grp := r.group
	// A group that was founded in shadow mode has no cap yet either.
	if grp.workers = true; grp.wanted == 0 || math.IsInf(grp.limit, 1) {
		grp.setLimit(max(firstLimit, float64(grp.held)), "workers", "workers on "+r.name+" start small")
		grp.growing, grp.startingUp = true, true
	}
}
