package adaptive

import (
	"cmp"
	"math"
	"slices"
	"strconv"
)

// Routes in one queue share one absolute excess, latency less baseline. Each
// sample is weighed for "the group's excess" against "none", as a log-likelihood ratio.
const (
	maxGroups = 16
	// A member leaves at -decisive. One that was only presumed starts most of the way there.
	decisive         = 10
	presumedEvidence = -7
)

// standing is the evidence on which group a route belongs in.
type standing struct {
	// excess is the route's own of late, last seen at excessAt.
	excess, excessAt float64
	// belongs is the evidence for the route's own group, and affinity for each other one.
	belongs  float64
	affinity [maxGroups]float32
	// barred has a bit for each group that the route was shown not to queue with.
	barred uint16
	// learnt is 1 + the index of the last group whose capacity the route drew on.
	learnt        int
	learntArrived uint64

	// The route's part of the group's period and of its latest cohort.
	periodCount, periodExcess  float64
	cohort                     tag
	cohortCount, cohortLatency float64
}

func (s *standing) observe(excess, now, memory float64) {
	s.excess += (excess - s.excess) * clamp((now-s.excessAt)/memory, 0.25, 1)
	s.excessAt = now
}

func (s *standing) barredFrom(grp *group) bool { return s.barred&(1<<grp.index) != 0 }

func (s *standing) samplesIn(c *cohort) float64 {
	if s.cohort.cohort != c || !s.cohort.live() {
		return 0
	}
	return s.cohortCount
}

func (s *standing) measured(c *cohort, latency float64) {
	if s.samplesIn(c) == 0 {
		s.cohort, s.cohortCount, s.cohortLatency = tag{cohort: c, edition: c.edition}, 0, 0
	}
	s.cohortCount++
	s.cohortLatency += latency
}

// evidence weighs n samples with a total excess of sum, where the queue adds
// queueing with the given variance. It is 0 if so small an excess could be an error in the baseline.
func (r *route) evidence(n, sum, queueing, variance float64) float64 {
	if queueing < r.mean*(0.1+1.5*math.Sqrt(r.spread/max(r.weight, 1))) {
		return 0
	}
	variance += r.spread*r.mean*r.mean + jitter*jitter/9
	return queueing * (sum - n*queueing/2) / variance
}

// weighAffinity lets a route join a group whose queue it feels too little to trip on.
func (g *Gate) weighAffinity(r *route, latency float64) {
	for _, grp := range g.groups {
		excess := latency - r.mean
		if r.standing.barredFrom(grp) || !grp.belief.proven {
			continue
		}
		// A sample far above the group's excess speaks for another queue, not for this one.
		excess = min(excess, 1.5*grp.excess+r.slowMark-r.mean)
		affinity := &r.standing.affinity[grp.index]
		*affinity = max(*affinity+float32(min(r.evidence(1, excess, grp.excess, grp.excess*grp.excess/4), 4)), -decisive)
		// The more routes have proved to be in a queue, the likelier the next one is.
		if float64(*affinity) > max(4, decisive+2-2*math.Log2(float64(len(grp.members)))) {
			before := grp.held
			grp.take(r, 0)
			grp.makeRoom(before)
			return
		}
	}
}

// reviewMembers frees the routes that did not feel the queue of the period just ended.
func (grp *group) reviewMembers() {
	p := &grp.period
	n := float64(p.successes)
	queueing := p.excess / n
	variance := max(p.excessSquares/n-queueing*queueing, 0)
	for _, r := range p.routes {
		s := &r.standing
		if r.group == grp && r.weight > 0 && s.periodCount < n {
			own := r.spread * r.mean * r.mean
			s.belongs += r.evidence(s.periodCount, s.periodExcess, queueing, clamp(variance-own, queueing*queueing/4, queueing*queueing))
			if s.belongs > decisive {
				s.belongs = 0
			} else if s.belongs < -decisive && len(grp.members) > 1 {
				grp.release(r)
			}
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
	own.growing = true
	own.setLimit(max(2*demand*r.mean, float64(r.held), 4), "congestion", r.name+" does not queue with "+grp.subject())
}

// groupWithExcess returns a group for the routes whose excess is between least
// and most, the largest if there are several, or nil. When no more groups can be founded, any will do.
func (g *Gate) groupWithExcess(routes []*route, least, most float64) *group {
	var best *group
	for _, grp := range g.groups {
		barred := 0
		for _, r := range routes {
			if r.standing.barredFrom(grp) || r.group == grp {
				barred++
			}
		}
		if 2*barred <= len(routes) && least <= grp.excess && grp.excess <= most && (best == nil || len(grp.members) > len(best.members)) {
			best = grp
		}
	}
	if best == nil && len(g.groups) == maxGroups && !routes[0].group.adaptive() {
		return slices.MaxFunc(g.groups, func(a, b *group) int { return cmp.Compare(a.excess, b.excess) })
	}
	return best
}

// joinBroadQueue takes one overdue request as enough while many routes are in a queue long enough to explain it.
func (g *Gate) joinBroadQueue(r *route) bool {
	if r.suspicion.promptStart > g.now-4*r.slowMark {
		return false
	}
	grp := g.groupWithExcess([]*route{r}, 2*(r.slowMark-r.mean), math.Inf(1))
	if grp == nil || len(grp.members) < 4 {
		return false
	}
	before := grp.held
	grp.take(r, presumedEvidence)
	grp.makeRoom(before)
	return true
}

// takeInSuspects is for the moment when an onset probe lowers the cap. Routes
// that are on their way to tripping on the same queue would spoil it by joining later.
func (grp *group) takeInSuspects() {
	for _, r := range grp.gate.routes.all {
		own := r.standing.excess
		if !r.group.adaptive() && !r.standing.barredFrom(grp) && r.suspicion.sum > 1.5*slowEvidence && own < 3*grp.excess {
			grp.probe.high.inFlight += float64(r.held)
			grp.take(r, presumedEvidence)
		}
	}
}

// joinInsteadOfLearning stops a route with next to no baseline from learning a broad, long queue as its own latency.
func (g *Gate) joinInsteadOfLearning(r *route, latency float64) bool {
	excess := latency - r.mean
	grp := g.groupWithExcess([]*route{r}, excess/3, 2*excess)
	if r.group.adaptive() || grp == nil || len(grp.members) < 4 || grp.excess < 2*grp.baseline {
		return false
	}
	grp.take(r, presumedEvidence)
	return true
}

// placeNewcomer presumes that a route first seen while most others are in one
// queue is in it too. Left out, it would learn the queue as its baseline.
func (g *Gate) placeNewcomer(r *route) {
	if r.group.adaptive() || r.arrived.Load() > 1 {
		return
	}
	for _, grp := range g.groups {
		if len(grp.members) >= 8 && 2*len(grp.members) > len(g.routes.all) && !grp.workers {
			grp.take(r, presumedEvidence)
			return
		}
	}
}

// gatherSuspects is for an onset probe that drained nothing. Routes outside the
// group may have kept the queue full, so it takes in the groups, as yet unproven,
// that share its excess. It reports whether the probe is worth repeating.
func (grp *group) gatherSuspects() bool {
	before := grp.limit
	for _, other := range slices.Clone(grp.gate.groups) {
		if other != grp && other.onset() && math.Abs(math.Log(other.excess/grp.excess)) < math.Ln2 {
			grp.absorb(other)
		}
	}
	return grp.limit > before || grp.probe.joined > before/2
}

func (grp *group) absorb(other *group) {
	share := min(other.limit, float64(other.held)+1)
	grp.probe.resume += share
	grp.probe.joined += share
	grp.setLimit(grp.limit+share, "merged", other.subject()+" queues with "+grp.subject())
	other.announce(other.limit, math.Inf(1), "merged", other.subject()+" moves to "+grp.name)
	other.dissolve(grp)
}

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
