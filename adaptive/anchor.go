package adaptive

import "math"

// The law's own moves are an experiment too. Rounds are compared with the anchor,
// at which the cap began to fall, and the foot, at which it began to rise.

// judgeRounds acts on rounds that contradict the baselines. It returns the
// factor by which it moved them, or 0 if it has set the cap itself.
func (grp *group) judgeRounds(result reading) float64 {
	b := &grp.belief
	switch {
	case grp.refutesRaise(result):
		b.proven, b.checks = true, 0
		grp.gate.trouble.note(grp.gate.now)
		return grp.distrustBaselines()
	case grp.isBelowBaseline(result, 3):
		b.confirmed, b.fruitless = false, 0
		return grp.rebase(&grp.round, result.ratio()+result.scatter)
	case grp.heldSinceFoot(result):
		return grp.rebase(&grp.round, min(result.ratio(), grp.foot.ratio()))
	}
	return grp.judgeFall(result)
}

// heldSinceFoot reports whether latency held while concurrency doubled, and so has no
// queue in it. That corrects a baseline a little too low, as one from few samples may be.
func (grp *group) heldSinceFoot(result reading) bool {
	switch b, foot := &grp.belief, grp.foot; {
	case result.ratio() > 1.45 || b.proven && !b.raised:
		grp.foot = reading{}
	case foot.successes == 0 || result.inFlight < foot.inFlight:
		grp.foot = result
	case result.inFlight < 1.9*foot.inFlight:
	case min(result.ratio(), foot.ratio()) > 1.05 && result.ratio() < 1.15*foot.ratio():
		return true
	default:
		grp.foot = result
	}
	return false
}

// judgeFall asks whether latency has followed the cap down from the anchor. It returns as judgeRounds does.
func (grp *group) judgeFall(result reading) float64 {
	b, anchor := &grp.belief, grp.anchor
	switch fall := result.inFlight / anchor.inFlight; {
	case result.latency < 1.25*result.baseline+grp.jitter() || grp.ceiling <= grp.limit:
		grp.anchor = reading{}
	case anchor.successes == 0 || fall > 1 || result.drops*5 > result.successes || grp.isClearlyBelow(anchor, result, 0.7):
		grp.anchor = result
	case grp.isClearlyBelow(result, anchor, 0.95) && (!b.proven || b.gridWorks || result.ratio() < anchor.ratio()*math.Sqrt(fall)):
		grp.anchor = result
		if !b.proven && fall < 0.7 && grp.isClearlyBelow(result, anchor, 0.7) {
			if b.proven = true; grp.probe.cold {
				return grp.distrustBaselines()
			}
		}
	case fall < 0.4 || !b.proven && fall < 0.65 || grp.limit <= grp.bound(0):
		grp.adoptFromFall(result, anchor)
		return 0
	case fall < 0.7:
		b.sagged, b.fruitless = true, min(b.fruitless, 2)
		b.doubtBaselines()
	}
	return 1
}
