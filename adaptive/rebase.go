package adaptive

// rebase multiplies the members' baselines by ratio, which a cohort found, and
// returns it. A route that had many requests in the cohort goes by those.
func (grp *group) rebase(c *cohort, ratio float64) float64 {
	finished := c.latency / c.baseline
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
			if !r.raisedLately(grp.gate.now) {
				r.beforeRaise = r.mean
			}
			r.raisedAt = grp.gate.now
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
	return b.beforeRaise > 0 && now-b.raisedAt < max(10, 100*b.mean)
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
	first := g.firstLatencies.guess(g.usualSpread)
	var before, after float64
	for _, r := range grp.members {
		share := float64(r.arrived.Load())
		before += share * r.mean
		switch young := r.weight <= 8*firstLesson && g.firstLatencies.at > grp.period.since-max(40*first, 4*grp.latency); {
		case r.raisedLately(g.now):
			r.set(min(r.beforeRaise, r.mean), r.spread, max(r.weight, firstLesson))
		case young && r.mean > 1.5*first:
			r.set(first, priorSpread, 0)
		}
		r.beforeRaise = 0
		after += share * r.mean
	}
	grp.rescale(after / before)
	return after / before
}

// firstLatencies are those of a gate's first successes. If it starts under
// overload, they are the only ones with little queue in them.
type firstLatencies struct {
	count   int
	sum, at float64
}

func (f *firstLatencies) add(latency, now float64) {
	const kept = 3
	if f.count < kept {
		f.count, f.sum, f.at = f.count+1, f.sum+latency, now
	}
}

// guess allows for the first to finish being among the fastest.
func (f *firstLatencies) guess(spread float64) float64 {
	return f.sum / float64(max(f.count, 1)) * (1 + spread)
}
