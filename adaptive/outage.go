package adaptive

import "slices"

// outage is the state of a group in which nothing succeeds. Hung requests fill
// its cap, so only trials can show that it is over.
type outage struct {
	// since is when the first trial began, or 0.
	since, lastTrial float64
	// limitBefore is the concurrency to go back to.
	limitBefore float64
}

// fail handles a round with drops and no success.
func (grp *group) fail() {
	grp.last, grp.belief.proven = reading{}, true
	grp.distrustBaselines()
	if p, now := &grp.period, grp.gate.now; p.successes > 0 && now-grp.lastSuccess < (now-p.since)/4 {
		// Others still succeed, so this is a queue longer than the callers wait.
		needed := float64(p.successes) / (now - p.since) * grp.baseline
		grp.setLimit(min(grp.limit/2, 1.5*needed), "drops", "requests on "+grp.subject()+" time out in a queue")
		return
	}
	grp.beginOutage()
	grp.setLimit(min(grp.limit/2, 1), "drops", "every request on "+grp.subject()+" ends overloaded")
	grp.pressure = max(grp.pressure, 1)
	grp.setOverloaded(true)
}

func (grp *group) beginOutage() {
	if o := &grp.outage; o.since == 0 {
		o.since, o.limitBefore = grp.gate.now, grp.limit
	}
}

// allowTrial admits one request over the cap now and then while none succeeds.
func (grp *group) allowTrial() bool {
	g, o := grp.gate, &grp.outage
	if !grp.adaptive() || g.settings.MaxLimit > 0 && grp.held >= g.settings.MaxLimit {
		return false
	}
	interval := max(0.25, 4*grp.baseline, min(8*grp.latency/min(grp.limit, 1), 64*grp.baseline))
	if o.since > 0 {
		// Trials thin out, or those of a whole fleet would keep a small pool full.
		interval = max(0.25, clamp((g.now-o.since)/4, 2*grp.baseline, 30*grp.baseline))
	}
	if grp.workers {
		// Jobs may just be long, and nobody is refused meanwhile.
		interval = max(interval, 1, o.lastTrial-grp.lastSuccess)
	}
	if g.now < max(grp.lastSuccess, o.lastTrial)+interval {
		return false
	}
	grp.beginOutage()
	o.lastTrial = g.now
	return true
}

// recover ends an outage at its first prompt success. The requests that still
// hang are written off, and the old cap is back at once.
func (grp *group) recover(s *Slot) {
	g, o := grp.gate, grp.outage
	if o.since == 0 || s.start < o.since || s.overdue {
		return
	}
	grp.outage = outage{}
	for _, other := range slices.Clone(g.agenda) {
		if other.route.group == grp && other.stage == running && other.overdue {
			g.writeOff(other)
		}
	}
	grp.credit = max(grp.credit, 0)
	if o.limitBefore > grp.limit {
		grp.setLimit(o.limitBefore, "recovered", grp.subject()+" answers again")
		grp.round.reset()
		grp.last, grp.latency, grp.growing = reading{}, grp.baseline, true
	}
}

// holdsLongPolls reports whether an apparent outage is requests that succeed far later than any
// queue explains, as when a route that had always answered at once starts to wait for news.
// Had a hang ended, its backlog would drain, and those admitted since would end much sooner.
func (grp *group) holdsLongPolls() bool {
	p := &grp.period
	return grp.outage.since > 0 && !grp.belief.proven && !grp.workers && p.successes > 0 && p.drops == 0 &&
		grp.overtaken < p.firstSuccess && grp.gate.now > p.firstSuccess+max(10, 8*grp.baseline, p.slowest/2) &&
		p.excess/float64(p.successes) > max(50, 4*grp.probe.high.inFlight)*(grp.baseline+jitter)
}

// relearn lifts the cap, and has the routes learn their baselines afresh.
func (grp *group) relearn() {
	for _, r := range grp.members {
		if r.mean > 0 {
			r.set(r.mean+max(r.standing.excess, 0), priorSpread, 0)
		}
	}
	grp.gate.firstRequests.forgetTrend()
	grp.lift("slower", "requests on "+grp.subject()+" succeed far later than a queue could explain")
}
