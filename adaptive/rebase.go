package adaptive

// rebase multiplies the members' baselines by ratio, which a cohort found, and
// returns it. A route that had many requests in the cohort goes by those.
func (grp *group) rebase(c *cohort, ratio float64) float64 {
	finished, suspect := c.latency/c.baseline, !grp.belief.alone() && grp.demandRose
	for _, r := range grp.members {
		if r.mean == 0 {
			continue
		}
		own, weight, samples := 1.0, r.weight, r.standing.samplesIn(c)
		if samples > 0 && finished > 0 {
			prior := min(2+8*r.spread, 1+weight)
			own = (r.standing.cohortLatency/r.mean/finished + prior) / (samples + prior)
		}
		if ratio > 1.45 {
			weight = min(weight, 1+samples)
		}
		if now := grp.gate.now; ratio > 1.45 || ratio > 1.1 && suspect {
			if !r.raisedLately(now) && r.weight > 0 {
				r.beforeRaise = r.mean
			}
			probation := max(10, 100*r.mean*ratio)
			if suspect {
				probation *= 30
			}
			r.trustedFrom = max(r.trustedFrom, now+probation)
		}
		r.set(r.mean*ratio*own, r.spread, weight)
	}
	grp.rescale(ratio)
	return ratio
}

func (grp *group) rescale(ratio float64) {
	grp.baseline *= ratio
	grp.variance *= ratio * ratio
	grp.anchor, grp.foot, grp.pooled, grp.level = reading{}, reading{}, reading{}, reading{}
}

func (b *baseline) raisedLately(now float64) bool {
	return b.beforeRaise > 0 && now < b.trustedFrom
}

func (grp *group) wasRaisedLately() bool {
	raised := 0
	for _, r := range grp.members {
		if r.raisedLately(grp.gate.now) {
			raised++
		}
	}
	return 2*raised >= len(grp.members)
}

// distrustBaselines errs low, now that a queue has shown itself, because a
// baseline too high is much harder to correct. It takes back a recent rise,
// which may have been other instances' queue, and suspects young baselines of
// holding some queue. It returns the factor by which the baselines moved.
func (grp *group) distrustBaselines() float64 {
	g := grp.gate
	first := g.firstRequests.latencyIn(grp)
	suspect := !grp.belief.alone() && grp.mayShareOverload()
	var before, after float64
	for _, r := range grp.members {
		share := float64(r.arrived.Load())
		before += share * r.mean
		switch {
		case r.raisedLately(g.now) && suspect:
			r.set(min(r.beforeRaise, r.mean), r.spread, max(r.weight, firstLesson))
		case grp.probe.cold && first > 0 && r.mean > 1.5*first:
			r.set(first, priorSpread, 0)
			grp.belief.guessed = true
		}
		if suspect {
			r.beforeRaise = 0
		}
		after += share * r.mean
	}
	if grp.probe.cold {
		grp.probe.cold, grp.belief.doubts = false, doubtfulProbes
	}
	if before == 0 {
		return 1
	}
	grp.rescale(after / before)
	return after / before
}
