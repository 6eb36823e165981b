package adaptive

import "fmt"

// raises is what decides whether a group's baselines may rise.
//
// Baselines fall on any clear evidence. Raising one is the risk: to one instance
// of a fleet, the others' queue looks just like slower work, and an instance
// that takes it for that lengthens the queue for all. So once a queue is proven,
// only a probe that is known to be able to drain it may raise the baseline fully.
type raises struct {
	// raised says that the group has raised its baselines before, and wasProven that it had a queue then.
	raised, wasProven bool
	// guessed says that the baselines come from the first requests of a cold start, and may be too low.
	guessed bool
	// sagged says that concurrency has fallen far without effect since the last confirmation.
	sagged bool
	// checks is how many grid probes must still test a doubtful raise.
	checks int
	// adopted is the reading on which the baselines last rose, until a round has tested it.
	adopted     reading
	roundsSince int
	share       share
}

// mayRaise reports whether a probe that drained nothing shows that there was nothing to drain.
func (grp *group) mayRaise(onGrid bool) bool {
	b := &grp.belief
	if !b.proven || b.alone() || b.guessed || !grp.mayShareOverload() {
		return true
	}
	return onGrid && b.fruitless >= 2 && (b.sagged && grp.probe.onMainGrid || !b.gridWorks && !b.raised)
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

// adoptSlower acts on latency that does not follow the group's own concurrency. Unless
// somebody else's queue explains it, it is the new baseline, and the cap is inFlight or more.
func (grp *group) adoptSlower(c *cohort, result reading, inFlight float64) {
	if grp.blameAnotherQueue(result) {
		return
	}
	b := &grp.belief
	if !b.proven {
		if grp.isDoubtfulRaise(result) {
			b.checks = 3
		}
		grp.latency, grp.growing, b.adopted, b.roundsSince = result.latency, true, result, 0
		if !b.wasProven {
			// Room for all of the demand at the new latency, and for those who waited.
			inFlight = max(inFlight, 1.5*grp.demandAt(result.latency))
		}
		grp.gate.blameBackground()
	}
	// On less evidence, the bound could hold down a healthy service whose work got slower.
	if overloadedFleet := b.gridWorks && grp.demandRose && !b.alone(); overloadedFleet && (b.proven || b.wasProven) && !b.guessed && !grp.workers {
		inFlight = min(inFlight, grp.keepShare(inFlight, result.latency))
	}
	b.guessed, b.raised, b.solo = false, true, min(b.solo, 1)
	grp.rebase(c, result.ratio())
	grp.setLimit(max(inFlight, grp.limit), "slower",
		fmt.Sprintf("%s takes %.1f times as long at any concurrency, so it is slower and not queueing", grp.subject(), result.ratio()))
	grp.last, grp.probe.at = reading{}, 0
	b.doubtBaselines()
}

// blameAnotherQueue reports whether another group or instance explains the latency, and acts on it.
func (grp *group) blameAnotherQueue(result reading) bool {
	g, b := grp.gate, &grp.belief
	switch other := g.groupWithExcess(grp.members, grp.excess/1.5, grp.excess*1.5); {
	case grp.workers && g.requestsAreQueueing(grp):
		grp.anchor = reading{}
	case grp.workers || b.alone():
		return false
	case other != nil && other.belief.proven:
		other.absorb(grp)
	case !b.proven && !b.wasProven && grp.demandRose && grp.wasRaisedLately():
		// Latency that keeps rising with demand is a queue, though this instance cannot drain it.
		b.proven, b.checks = true, 0
		result.baseline *= grp.distrustBaselines()
		grp.steer(result, 1)
	default:
		return false
	}
	return true
}

// requestsAreQueueing reports whether the excess that workers feel may be the queue of an overloaded group.
func (g *Gate) requestsAreQueueing(workers *group) bool {
	for _, other := range g.groups {
		if !other.workers && other.overloaded() && other.excess > workers.excess/3 {
			return true
		}
	}
	return false
}

func (grp *group) isDoubtfulRaise(result reading) bool {
	g, b := grp.gate, &grp.belief
	// An instance that has just started may have joined a fleet in the middle of an overload.
	newcomer := g.now-g.born < 1000*result.baseline && result.ratio() < 3 && !b.raised
	return (grp.wasRaisedLately() || b.sagged || newcomer || grp.demandRose) && !b.alone() && !grp.workers && b.fruitless < 2
}

// refutesRaise reports whether a round at a higher concurrency brought no more
// throughput than the reading that was adopted. Then that was a queue after all.
func (grp *group) refutesRaise(result reading) bool {
	b := &grp.belief
	if b.roundsSince++; b.roundsSince > 2 && !grp.mayShareOverload() {
		b.adopted = reading{} // by now the work may be slower again
	}
	adopted := b.adopted
	if adopted.successes == 0 || result.inFlight <= 1.5*adopted.inFlight {
		return false
	}
	b.adopted = reading{}
	return result.ratio() > 1.4 && result.throughput() < 1.4*adopted.throughput()
}
