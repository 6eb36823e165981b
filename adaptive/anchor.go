package adaptive

import "math"

// The law's own moves are an experiment too. Rounds are compared with the anchor,
// at which the cap began to fall, and the foot, at which it began to rise.

// judgeRounds acts on rounds that contradict the baselines. It returns the
// factor by which it moved them, or 0 if it has set the cap itself.
func (grp *group) judgeRounds(result reading) float64 {
	b, anchor, foot := &grp.belief, grp.anchor, grp.foot
	if adopted := b.adopted; adopted.successes > 0 && result.inFlight > 1.5*adopted.inFlight {
		b.adopted = reading{}
		if result.ratio() > 1.4 && result.throughput() < 1.4*adopted.throughput() {
			// More concurrency brought no more throughput, so it was a queue after all.
			b.proven, b.checks, grp.gate.troubleAt = true, 0, grp.gate.now
			return grp.distrustBaselines()
		}
	}
	if grp.isBelowBaseline(result, 3) {
		b.confirmed, b.fruitless = false, 0
		return grp.rebase(&grp.round, result.ratio()+result.scatter)
	}

	// Latency that held while concurrency doubled has no queue in it. That
	// corrects a baseline a little too low, as one from few samples may be.
	switch ratio := min(result.ratio(), foot.ratio()); {
	case result.ratio() > 1.45 || b.proven && b.probed && !b.raised:
		grp.foot = reading{}
	case foot.successes == 0 || result.inFlight < foot.inFlight:
		grp.foot = result
	case result.inFlight < 1.9*foot.inFlight:
	case ratio > 1.05 && result.ratio() < 1.15*foot.ratio():
		return grp.rebase(&grp.round, ratio)
	default:
		grp.foot = result
	}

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
		b.sagged, b.confirmed, b.doubts, b.fruitless = true, false, doubtfulProbes, min(b.fruitless, 2)
	}
	return 1
}

// adoptFromFall acts on latency that held while the law took most of the cap away.
func (grp *group) adoptFromFall(result, anchor reading) {
	b := &grp.belief
	if b.proven && (b.gridWorks || b.raised || grp.demandJumped()) && !b.alone() && grp.mayShareOverload() {
		// This may be a fleet, so raise the baseline only so far that the law stops
		// cutting. That takes back a fair share and hardly lengthens the queue.
		result.latency = max(result.latency/clamp(0.87*b.aim, 1.3, 1.8), result.baseline)
		b.sagged = true
	} else if !b.alone() {
		b.wasProven, b.proven = b.wasProven || b.proven, false
	}
	grp.adoptSlower(&grp.round, result, anchor.inFlight)
}
