package adaptive

// endPeriod updates the rates, and from them whether the group is overloaded.
// growth is the factor by which the round moved the cap.
func (grp *group) endPeriod(result reading, growth float64) {
	p, g := &grp.period, grp.gate
	elapsed := g.now - p.since
	if elapsed < 0.002 {
		return
	}
	grp.measureRates(result.inFlight > 0.8*grp.limit/growth && growth < 1.25)
	// A cap that is still moving fast has not found the capacity yet.
	surplus := float64(p.arrivals)
	if result.successes > 0 {
		surplus -= max(float64(p.successes), elapsed*grp.limit/result.latency)
	}
	steady := growth > 0.75 && growth < 1.25 && (grp.belief.proven || grp.local)
	if surplus < 0 || steady || result.drops > result.successes || p.refused > 0 {
		threshold := 30 + grp.limit/2
		if grp.local {
			threshold /= 2
		}
		grp.pressure = clamp(grp.pressure+surplus, 0, 2*threshold)
		grp.setOverloaded(grp.pressure > threshold || grp.overloaded() && grp.pressure > 0)
	}
	if p.successes > 0 && grp.belief.proven {
		grp.reviewMembers()
	}
}

func (grp *group) measureRates(full bool) {
	p, g := &grp.period, grp.gate
	elapsed := g.now - p.since
	weight := clamp(min(elapsed/0.5, float64(p.arrivals+p.successes)/200), 0.02, 1)
	grp.demand = blend(grp.demand, float64(p.arrivals)/elapsed, weight)
	grp.throughput = blend(grp.throughput, float64(p.successes)/elapsed, weight)
	if full {
		grp.capacity = blend(grp.capacity, float64(p.successes)/elapsed, weight)
	}
	grp.local = g.isCPUBound()
	if grp.local && grp.belief.confirmed {
		grp.belief.solo = max(grp.belief.solo, 2) // no other instance queues for this process's CPU
	}
	if grp.overloaded() && grp.adaptive() && grp.outage.since == 0 && p.drops < p.successes {
		g.learnt.groups[grp.index] = learntCapacity{perSecond: grp.capacity, local: grp.local}
	}
}

// stepFixed keeps the figures of the group whose only cap is MaxLimit.
func (grp *group) stepFixed() {
	p, now := &grp.period, grp.gate.now
	if !grp.capping() || now-p.since < max(0.25, grp.latency) {
		return
	}
	grp.measureRates(p.refused > 0)
	grp.setOverloaded(p.refused > 0 && now-grp.lastFull < 1)
	p.restart(now)
}
