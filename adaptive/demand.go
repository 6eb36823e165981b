package adaptive

import "math"

// demandHistory is a route's count of arrivals at a few past times. Latency
// that rose together with demand is far likelier a queue than slower work.
type demandHistory struct {
	// older and newer are taken in turn while the route has no cap, and joined as it gets one.
	older, newer, joined arrivalMark
}

type arrivalMark struct {
	at      float64
	arrived uint64
}

func (r *route) markDemand(now float64) {
	if h := &r.history; !r.group.adaptive() && now > h.newer.at+max(10, 200*r.mean) {
		h.older, h.newer = h.newer, arrivalMark{now, r.arrived.Load()}
	}
}

// demandExceeds reports whether arrivals since the routes were capped are clearly
// more than factor times their rate before, from the given mark on.
func (grp *group) demandExceeds(factor float64, from func(*route) arrivalMark) bool {
	var expected, arrived, variance float64
	for _, r := range grp.members {
		earlier, joined := from(r), r.history.joined
		scale := (grp.gate.now - joined.at) / max(joined.at-earlier.at, minLatency)
		own := float64(joined.arrived-earlier.arrived) * scale
		// The earlier rate is a sample too.
		expected, variance = expected+own, variance+own*(1+scale)
		arrived += float64(r.arrived.Load() - joined.arrived)
	}
	return arrived > factor*expected+3*math.Sqrt(variance+1)
}

// weighDemand runs before each verdict. It compares demand with its mean over the gate's life, so it also sees a slow ramp.
func (grp *group) weighDemand() {
	g := grp.gate
	grp.demandRose = grp.demandExceeds(1.15, func(*route) arrivalMark { return arrivalMark{at: g.born} })
	if grp.demandRose && grp.belief.proven {
		g.trouble.note(g.now)
	}
}

// demandJumped reports whether the group was founded lately, on a sudden rise in demand.
func (grp *group) demandJumped() bool {
	g := grp.gate
	return g.now < grp.founded+max(10, 200*grp.baseline) && grp.demandExceeds(1.6, func(r *route) arrivalMark {
		return arrivalMark{max(r.history.older.at, g.born), r.history.older.arrived}
	})
}

// demandAt returns the concurrency that the period's arrivals need at a latency.
func (grp *group) demandAt(latency float64) float64 {
	return latency * float64(grp.period.arrivals) / max(grp.gate.now-grp.period.since, minLatency)
}
