package adaptive

// shadowQueue stands in for the cap in shadow mode, which cannot probe. It is a
// queue that drains at the rate at which the congested routes succeed: what does
// not fit is what enforcing would refuse. If the work only got slower, that rate
// soon matches demand again and the queue empties.
type shadowQueue struct {
	backlog, at float64
}

func (grp *group) wouldRefuse() bool {
	g, q := grp.gate, &grp.shadow
	if g.settings.MaxLimit > 0 && grp.held >= g.settings.MaxLimit {
		return true
	}
	if !grp.adaptive() {
		return false
	}
	q.backlog, q.at = max(q.backlog-(g.now-q.at)*grp.capacity, 0), g.now
	// Chance alone builds no more than this.
	chance := 30 + grp.capacity*grp.baseline
	if q.backlog < 1 {
		grp.setOverloaded(false)
	} else if q.backlog > chance {
		grp.lastFull = g.now
	}
	if !grp.overloaded() && grp.demand > 1.1*grp.capacity && q.backlog > chance+grp.demand*clamp(4*grp.baseline, 0.4, maxWait) {
		grp.setOverloaded(true)
	}
	if grp.overloaded() && q.backlog > chance {
		q.backlog = min(q.backlog, chance+1)
		return true
	}
	q.backlog++
	return false
}

func (grp *group) stepShadow() {
	p, now := &grp.period, grp.gate.now
	elapsed := now - p.since
	if elapsed < max(0.05, grp.baseline) || p.successes+p.drops < 32 {
		return
	}
	// Requests that time out waste capacity that enforcing would use, so then only a higher rate counts.
	rate := float64(p.successes) / elapsed
	if rate > 1.5*grp.capacity {
		grp.capacity = rate
	}
	grp.measureRates(p.drops == 0 || rate > grp.capacity)
	if p.successes > 0 {
		grp.reviewMembers()
	}
	p.restart(now)
}

// endShadow lifts a group whose demand is being met, so that its latency is simply how long the work takes.
func (grp *group) endShadow() {
	for _, r := range grp.members {
		if r.recent > r.mean {
			r.set(r.recent, r.spread, 0)
		}
	}
	grp.dissolve(grp.gate.rest)
}
