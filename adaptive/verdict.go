package adaptive

import (
	"fmt"
	"math"
)

// belief is what a group's probes and rounds have shown about its latency.
//
// Baselines fall on any clear evidence. Raising one is the risk: to one instance
// of a fleet, the others' queue looks just like slower work, and an instance
// that takes it for that lengthens the queue for all. So once a queue is proven,
// only a probe that is known to be able to drain it may raise the baseline fully.
type belief struct {
	// proven says that latency has been seen to follow concurrency.
	// wasProven keeps that, once the work has been found to be slower too.
	proven, wasProven bool
	// guessed says that the baselines come from the first requests of a cold start, and may be too low.
	guessed bool
	// confirmed says that a probe drained the queue and found the baseline right.
	confirmed bool
	// probed says that one has drained it at some time.
	probed bool
	// doubts is how many more grid probes must agree before it is. In a fleet, one may be too shallow.
	doubts int
	// descending says that the last probe found the baseline far too high.
	descending bool
	// solo counts up when a probe off the grid drains the queue, and down when it does not.
	solo int
	// gridWorks says that a grid probe has drained the queue. With skewed clocks none does.
	gridWorks bool
	// fruitless counts the grid probes in a row that drained nothing.
	fruitless int
	// checks is how many grid probes must still test a baseline that was raised twice running.
	checks int
	// sagged says that concurrency has fallen far without effect since the last confirmation.
	sagged bool
	// raised says that the group has raised its baselines before.
	raised bool
	// adopted is the reading on which the baselines were last raised, until a round has tested it.
	adopted reading
	// aim is latency over baseline where the law holds it.
	aim float64
}

const doubtfulProbes = 3

func (b *belief) alone() bool  { return b.solo >= 2 }
func (b *belief) shared() bool { return b.solo <= -2 }

func (grp *group) judgeRoutine(above, low reading) {
	b, onGrid := &grp.belief, grp.probe.kind == gridProbe
	b.descending = false
	if low.successes < 3 || grp.probe.joined > low.inFlight/2 {
		return
	}
	drained := low.ratio() < min(0.8*above.ratio(), 1.25) || grp.isClearlyBelow(low, above, 1)
	switch {
	case onGrid && drained:
		b.gridWorks, b.fruitless = true, 0
	case onGrid:
		if low.ratio() > 0.85*above.ratio() {
			b.fruitless++
		}
	case drained && low.ratio() < 1.25:
		if b.confirmed || b.solo > 0 { // the first probes of instances that began together coincide
			b.solo = min(max(b.solo, 0)+1, 3)
		}
	case !b.confirmed && !b.alone():
		b.solo -= 2
	case !b.alone():
		b.solo--
	}
	b.checks, b.probed = max(b.checks-1, 0), b.probed || drained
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

// mayRaise reports whether a probe that drained nothing shows that there was nothing to drain.
func (grp *group) mayRaise(onGrid bool) bool {
	b := &grp.belief
	if !b.proven || b.alone() || b.guessed || !grp.mayShareOverload() {
		return true
	}
	return onGrid && b.fruitless >= 2 && (b.sagged && grp.probe.onMainGrid || !b.gridWorks && !b.raised)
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

// adoptSlower acts on latency that does not follow the group's own concurrency.
// Either another group's queue explains it, or it is the new baseline.
func (grp *group) adoptSlower(c *cohort, result reading, inFlight float64) {
	g, b := grp.gate, &grp.belief
	if other := g.groupWithExcess(grp.members, grp.excess/1.5, grp.excess*1.5); other != nil && other.belief.proven && !b.alone() && !grp.workers {
		other.absorb(grp)
		return
	}
	if grp.workers && g.requestsAreQueueing(grp) {
		grp.anchor = reading{}
		return
	}
	rose := !b.alone() && !grp.workers && grp.demandRose()
	if !b.proven && !b.wasProven && rose && grp.wasRaisedLately() {
		// Latency that keeps rising with demand is a queue, though this instance cannot drain it.
		b.proven, b.checks = true, 0
		result.baseline *= grp.distrustBaselines()
		grp.steer(result, 1)
		return
	}
	if !b.proven {
		// An instance that has just started may have joined a fleet in the middle of an overload.
		newcomer := g.now-g.born < 1000*result.baseline && result.ratio() < 3 && !b.raised
		if (grp.wasRaisedLately() || b.sagged || newcomer || rose) && !b.alone() && !grp.workers && b.fruitless < 2 {
			b.checks = 3
		}
		// Room for all of the demand at the new latency, and for those who waited.
		grp.latency, grp.growing, b.adopted = result.latency, true, result
		if !b.wasProven {
			inFlight = max(inFlight, 1.5*result.latency*float64(grp.period.arrivals)/max(g.now-grp.period.since, minLatency))
		}
		g.blameBackground()
	}
	b.guessed = false
	b.raised, b.solo = true, min(b.solo, 1)
	grp.rebase(c, result.ratio())
	grp.setLimit(max(inFlight, grp.limit), "slower",
		fmt.Sprintf("%s takes %.1f times as long at any concurrency, so it is slower and not queueing", grp.subject(), result.ratio()))
	grp.last, b.confirmed, b.doubts, grp.probe.at = reading{}, false, doubtfulProbes, 0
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
