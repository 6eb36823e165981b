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

func (m arrivalMark) rateSince(earlier arrivalMark) float64 {
	return float64(m.arrived-earlier.arrived) / max(m.at-earlier.at, minLatency)
}

func (r *route) markDemand(now float64) {
	if h := &r.history; !r.group.adaptive() && now > h.newer.at+max(10, 200*r.mean) {
		h.older, h.newer = h.newer, arrivalMark{now, r.arrived.Load()}
	}
}

// demandExceeds reports whether arrivals since the routes were capped are clearly
// more than factor times their rate before, from the given mark on.
func (grp *group) demandExceeds(factor float64, from func(*route) arrivalMark) bool {
	var expected, arrived float64
	for _, r := range grp.members {
		joined := r.history.joined
		expected += joined.rateSince(from(r)) * (grp.gate.now - joined.at)
		arrived += float64(r.arrived.Load() - joined.arrived)
	}
	return arrived > factor*expected+2*math.Sqrt(expected+1)
}

// demandRose compares demand with its mean over the gate's life, so it also sees a slow ramp.
func (grp *group) demandRose() bool {
	return grp.demandExceeds(1.15, func(*route) arrivalMark { return arrivalMark{at: grp.gate.born} })
}

// mayShareOverload reports whether anything but the group's latency speaks for an overload, which a fleet may share.
func (grp *group) mayShareOverload() bool {
	g := grp.gate
	if grp.demandRose() {
		g.troubleAt = g.now
	}
	return g.troubleAt > 0 && grp.founded < g.troubleAt+max(60, 1000*grp.baseline)
}

// demandJumped reports whether the group was founded lately, on a sudden rise in demand.
func (grp *group) demandJumped() bool {
	g := grp.gate
	return g.now < grp.founded+max(10, 200*grp.baseline) && grp.demandExceeds(1.6, func(r *route) arrivalMark {
		return arrivalMark{max(r.history.older.at, g.born), r.history.older.arrived}
	})
}
