package adaptive

import (
	"cmp"
	"math"
	"slices"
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
