package adaptive

import "math"

// judgeRoutine reads a probe other than the onset's. above is what the group showed before it.
func (grp *group) judgeRoutine(above, low reading) {
	b, onGrid := &grp.belief, grp.probe.kind == gridProbe
	b.descending = false
	if low.successes < 3 || grp.probe.joined > low.inFlight/2 {
		return
	}
	drained := low.ratio() < min(0.8*above.ratio(), 1.25) || grp.isClearlyBelow(low, above, 1)
	b.weighCompany(onGrid, drained, above, low)
	b.checks = max(b.checks-1, 0)
	if !b.proven && grp.isClearlyBelow(low, above, 0.95) {
		b.proven = true
		if onGrid || low.ratio() < 0.8 {
			restored := grp.distrustBaselines()
			b.checks, low.baseline, above.baseline = 0, low.baseline*restored, above.baseline*restored
		}
	}
	switch {
	case grp.isBelowBaseline(low, 2):
		grp.rebase(&grp.probe.low, low.ratio())
		b.descending, b.confirmed, b.fruitless = low.ratio() < 0.75, low.ratio() > 0.87 && !onGrid, 0
		b.doubts, b.guessed = doubtfulProbes, false
		above.baseline = low.latency
		grp.steer(above, 1)
	case drained:
		b.guessed = b.guessed && low.ratio() > 1.25
		if !b.confirmed && onGrid && b.doubts <= 1 {
			b.solo = max(b.solo, -1) // worth another try off the grid
		}
		b.doubts--
		b.confirmed, b.sagged, b.aim = !onGrid || b.doubts <= 0, false, above.ratio()
	case low.ratio() > 1.1+1.5*low.scatter && low.drops == 0 && grp.mayRaise(onGrid):
		grp.adoptSlower(&grp.probe.low, low, above.inFlight)
	}
}

// isClearlyBelow reports whether one latency is under a share of another, by more than chance.
func (grp *group) isClearlyBelow(low, high reading, share float64) bool {
	return math.Log(share*high.ratio()/low.ratio()) > 1.8*math.Hypot(grp.doubt(low), grp.doubt(high))
}

func (grp *group) isBelowBaseline(result reading, errors float64) bool {
	// A short run of a mix may hold only its quick kind.
	return float64(result.successes) >= clamp(8*grp.spread(), 4, 64) && math.Log(0.97/result.ratio()) > errors*grp.doubt(result)
}

// doubt is the relative standard error of a latency. A few samples of a heavy
// tail look calmer than they are, so the routes' known spread is a floor.
func (grp *group) doubt(r reading) float64 {
	known := math.Sqrt(grp.spread()/float64(r.successes)) / math.Sqrt(max(r.ratio(), 1))
	return max(r.scatter/r.ratio(), 0.8*known)
}
