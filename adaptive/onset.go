package adaptive

import "math"

// maxOnsetRepeats is how often an onset probe may start over for routes that joined it late.
const maxOnsetRepeats = 2

// The onset probe decides whether a new group is queueing or only slower. It compares
// a cohort at the concurrency that tripped it with one at a third of that.

func (grp *group) onset() bool { return grp.probe.phase != notProbing && grp.probe.kind == onsetProbe }

func (grp *group) beginOnset() {
	if p := &grp.probe; !grp.gate.shadow {
		p.phase, p.kind, p.from, p.at = probingHigh, onsetProbe, 0, 0
		p.cold, p.joined = grp.isCold(), 0
		grp.young = grp.young || p.cold || grp.gate.now-grp.gate.born < 200*grp.baseline
		p.high.reset()
		p.low.reset()
		grp.restartRound()
	}
}

// stepHigh measures the trouble that founded the group, and lowers the cap once
// fresh requests share it. If they do not, it was a pause and is over.
func (grp *group) stepHigh() {
	high := &grp.probe.high
	if !high.closed {
		if high.seen() < grp.probeSize()/2 {
			return
		}
		grp.closeCohort(high)
		grp.setLimit(1.1*max(high.inFlight, float64(grp.held), 1), "congestion", "")
	}
	switch {
	case grp.highRatio() > 1.4+jitter/grp.baseline, high.drops*4 > high.size(), high.inFlight/3 > 1.5*grp.usualHeld()+2:
		grp.probe.phase = probingLow
		grp.takeInSuspects()
		grp.probe.members = len(grp.members)
		grp.weighDemand()
		grp.setLimit(max(high.inFlight/3, 0.5), "probe", "testing whether "+grp.subject()+" is queueing or only slower")
	case !high.complete():
	case grp.queue.size > grp.held:
		// It may be the cap that has brought latency down.
		grp.probe.phase, grp.growing = notProbing, true
		grp.restartRound()
	default:
		grp.lift("recovered", "latency on "+grp.subject()+" is back at its baseline")
	}
}

// usualHeld is what the group's routes hold in calm times. A probe that leaves room for it needs no more evidence.
func (grp *group) usualHeld() (held float64) {
	for _, r := range grp.members {
		held += r.usualHeld
	}
	return held
}

// highRatio is the least that the high cohort's latency over its baseline can come to.
func (grp *group) highRatio() float64 {
	high := &grp.probe.high
	return (high.latency + high.runningAges(grp.gate.now)) / max(high.baseline+high.runningBaseline, minLatency)
}

// deepenOnset lowers the probe's cap as the backlog drains, if it drains so
// slowly that the cap would still leave a long queue.
func (grp *group) deepenOnset() {
	p := &grp.period
	if p.successes < 8 || float64(grp.held) > grp.limit+1 {
		return
	}
	needed := float64(p.successes) / (grp.gate.now - p.since) * (grp.baseline + jitter)
	if limit := max(1.5*needed, grp.probe.high.inFlight/10, 8); limit < 0.7*grp.limit {
		grp.setLimit(limit, "probe", "the backlog on "+grp.subject()+" drains slowly")
	}
}

// hasOutgrownOnset reports whether routes that joined late need far more room than the
// probe was sized for. Its few slots would keep them waiting for many latencies.
func (grp *group) hasOutgrownOnset() bool {
	p := &grp.probe
	grown := len(grp.members) > p.members && grp.demandAt(grp.latency) > 2.5*p.high.inFlight
	backlog := float64(grp.queue.size) > 3*p.high.inFlight+8 && grp.gate.now > grp.period.since+2*grp.latency
	if !grown || !backlog || p.repeats >= maxOnsetRepeats || grp.workers || grp.mayShareOverload() {
		return false
	}
	grp.weighDemand()
	return !grp.demandRose
}

// judgeOnset reports whether it came to a verdict. If not, the probe has started over.
func (grp *group) judgeOnset(high, low reading) bool {
	p, b := &grp.probe, &grp.belief
	if low.successes == 0 {
		if high.drops+low.drops > 0 {
			grp.fail()
		}
		return true
	}
	if p.cold {
		high.baseline = low.baseline // baselines this young only add noise
	}
	dropping := (high.drops+low.drops)*10 > high.successes+low.successes
	level := !dropping && grp.stayedLevel(high, low)
	if level && p.repeats < maxOnsetRepeats && grp.gatherSuspects() {
		p.repeats++
		grp.beginOnset()
		return false
	}
	building := grp.isBuilding(high, low)
	if first := grp.gate.firstRequests.latencyIn(grp); p.cold && first > 0 && low.latency > (2+2*grp.spread())*first {
		building = true
		low.baseline *= grp.distrustBaselines()
		high.baseline = low.baseline
	}
	if !b.alone() && grp.demandJumped() {
		building, b.proven = true, b.proven || level
	}
	if level && !building {
		grp.adoptSlower(&p.low, low, high.inFlight)
		return true
	}
	if dropping || grp.isClearlyBelow(low, high, 0.8) {
		b.proven = true
		low.baseline *= grp.distrustBaselines()
	}
	grp.beginRounds(high, low, building)
	return true
}

// stayedLevel reports whether the low cohort's latency is nearer the high one's than what a queue would give.
func (grp *group) stayedLevel(high, low reading) bool {
	ifQueued := max(1, high.ratio()*low.inFlight/high.inFlight)
	// If a third of the concurrency gave the same throughput, the rest was queueing.
	sameThroughput := grp.probe.drainRate > 0 && math.Log(low.throughput()/grp.probe.drainRate/0.7) > grp.doubt(low)
	return high.successes > 0 && low.ratio() > max(1.15, math.Pow(high.ratio(), 0.6)*math.Pow(ifQueued, 0.4)) && !sameThroughput
}

// isBuilding reports whether latency rose during the probe. Slower work is a
// step. A queue, even one that this instance cannot drain, takes time to build.
func (grp *group) isBuilding(high, low reading) bool {
	early := grp.period.earlyLatency / grp.period.earlyBaseline
	return low.ratio() > 1.5*high.ratio() || math.Log(low.ratio()/early) > 0.4+math.Sqrt(grp.spread())
}

// beginRounds hands the cap to the law, after an onset that was not found to be slower work.
func (grp *group) beginRounds(high, low reading, building bool) {
	if grp.isBelowBaseline(low, 2.5) {
		grp.rebase(&grp.probe.low, low.ratio())
		low.baseline = low.latency
	}
	switch unclear := !grp.belief.proven && low.ratio() > 1.5; {
	case unclear && !building:
		// The next rounds add to the low cohort's evidence.
		grp.anchor, grp.pooled, grp.last = high, low, low
		return
	case unclear:
		grp.anchor, grp.pooled = low, reading{}
	case low.latency > 1.5*low.baseline+grp.jitter():
		grp.anchor = low
	}
	grp.steer(low, 1)
}
