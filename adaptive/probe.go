package adaptive

import (
	"cmp"
	"fmt"
	"math"
	"time"
)

// A probe compares latency at two concurrencies. It answers two questions that
// latency alone cannot: is this a queue or slower work, and is the baseline
// itself free of queueing?
//
// An instance that shares its bottleneck with others cannot drain their queue.
// It probes in windows on a grid of the wall clock, so that all drain together
// with no message between them. Window lengths are powers of two, so the grids
// of instances that choose different lengths still coincide.
type probe struct {
	phase     probePhase
	kind      probeKind
	high, low cohort
	// above is what the group showed before the cap was lowered, and resume the cap to go back to.
	above  reading
	resume float64
	// from and until bound the admissions that a grid probe measures.
	from, until float64

	// at is when the next routine probe starts, or 0, and window how long it lasts on the grid.
	at, window float64
	next       probeKind
	notBefore  float64
	// depth is the share of the estimated capacity that the next one allows.
	depth float64
	// tries counts the grid probes since the baseline was last confirmed.
	tries int

	// proven says that latency has been seen to follow concurrency.
	proven bool
	// confirmed says that a probe drained the queue and found the baseline right.
	confirmed bool
	// alone and shared say whether a probe off the grid drained the queue.
	alone, shared bool
	gridWorks     bool
	// confirmedInFlight is the concurrency at the last confirmation.
	confirmedInFlight float64
}

type probePhase uint8

const (
	notProbing probePhase = iota
	probingHigh
	probingLow
)

type probeKind uint8

const (
	onsetProbe probeKind = iota
	soloProbe
	gridProbe
)

const (
	gentleDepth = 0.7
	// Routine probes are windowsApart windows apart, or windowsApartInDoubt until the baseline is confirmed.
	windowsApart        = 32
	windowsApartInDoubt = 4
)

func (p *probe) open(now float64) *cohort {
	switch {
	case p.phase == probingHigh:
		return &p.high
	case now >= p.from:
		return &p.low
	}
	return nil
}

func (grp *group) onset() bool { return grp.probe.phase != notProbing && grp.probe.kind == onsetProbe }

func (grp *group) probeSize() int { return int(clamp(8+50*grp.spread(), 8, 64)) }

func (grp *group) beginOnset() {
	if !grp.gate.shadow {
		grp.probe.phase, grp.probe.kind = probingHigh, onsetProbe
	}
}

func (grp *group) stepProbe() {
	p, now := &grp.probe, grp.gate.now
	if p.phase == probingHigh {
		grp.stepHigh()
		return
	}
	low := &p.low
	if p.kind == onsetProbe && low.opened == 0 {
		grp.deepenOnset()
	}
	if p.kind == gridProbe {
		if now >= p.until {
			grp.endWindow()
		}
		return
	}
	size := low.size() + low.lateIgnored + low.ignored/4
	// A probe that starves for samples must not hold the cap down for long.
	starved := low.opened > 0 && now > low.opened+16*grp.latency
	if !low.closed && (size >= grp.lowSize() && now > low.opened+grp.baseline/4 || starved) {
		grp.closeCohort(low)
	}
	failing := p.high.successes+low.successes == 0 && p.high.drops+low.drops >= 4
	if failing || low.complete() && (p.kind != onsetProbe || p.high.complete() || low.successes > 0 && p.high.runningAges(now) > 2*float64(p.high.running)*low.latency/float64(low.successes)) {
		grp.judgeProbe()
	}
}

// lowSize is the number of samples that the low cohort needs. At an onset, the
// further apart the two explanations are, the fewer.
func (grp *group) lowSize() int {
	high := &grp.probe.high
	if grp.probe.kind != onsetProbe {
		return grp.probeSize()
	}
	apart := math.Log(clamp((high.latency+high.runningAges(grp.gate.now))/(high.baseline+high.runningBaseline), 1.4, 3))
	return int(clamp(24*grp.spread()/(apart*apart), 6, 64))
}

// endWindow ends one window of a grid probe. An instance with a small share
// gathers its cohort over several.
func (grp *group) endWindow() {
	p := &grp.probe
	grp.setLimit(p.resume, "probe", "the probe is over")
	p.phase = notProbing
	p.low.closed = p.low.size() >= grp.probeSize()*2/3
	grp.round.reset()
	grp.period.restart(grp.gate.now)
	grp.planProbe()
}

// stepHigh measures the trouble that founded the group, and lowers the cap once
// fresh requests share it. If they do not, it was a pause and is over.
func (grp *group) stepHigh() {
	p, now := &grp.probe, grp.gate.now
	high := &p.high
	if !high.closed {
		if high.size()+high.ignored+high.lateIgnored < grp.probeSize()*2/3 {
			return
		}
		grp.closeCohort(high)
		grp.setLimit(1.1*max(high.inFlight, float64(grp.held)), "congestion", "")
	}
	baseline := high.baseline + high.runningBaseline
	switch {
	case high.latency+high.runningAges(now) > 1.4*baseline+float64(high.size())*jitter, high.drops*4 > high.size():
		p.phase, p.from = probingLow, 0
		grp.setLimit(max(high.inFlight/3, 0.5), "probe", "testing whether "+grp.subject()+" is queueing or only slower")
	case high.complete():
		grp.lift("recovered", "latency on "+grp.subject()+" is back at its baseline")
	}
}

// deepenOnset lowers the probe's cap while the backlog drains, if the rate at
// which it drains shows that the cap would still leave a long queue.
func (grp *group) deepenOnset() {
	p, elapsed := &grp.period, grp.gate.now-grp.period.since
	if p.successes < 8 || float64(grp.held) > grp.limit+1 {
		return
	}
	needed := float64(p.successes) / elapsed * (grp.baseline + jitter)
	if limit := max(1.5*needed, grp.probe.high.inFlight/10, 8); limit < 0.7*grp.limit {
		grp.setLimit(limit, "probe", "the backlog on "+grp.subject()+" drains slowly")
	}
}

// planProbe sets the time of the next routine probe, after each round.
func (grp *group) planProbe() {
	p, g, last := &grp.probe, grp.gate, grp.last
	p.at = 0
	if grp.growing || last.inFlight < 0.6*grp.limit || last.ratio() < 1.15 || last.baseline < grp.jitter()/2 || grp.ceiling <= grp.limit {
		return // there is no queue to look under, or the baseline hardly matters
	}
	// Only the baseline sets the window, because that is what a fleet agrees on.
	p.window = math.Exp2(math.Ceil(math.Log2(max(8*grp.baseline, 0.2))))
	if !p.shared && (!p.confirmed || !p.alone) && grp.limit > 1 {
		p.next, p.at = soloProbe, max(g.now, p.notBefore)
		return
	}
	apart := windowsApart * p.window
	if !p.confirmed {
		apart = min(apart, windowsApartInDoubt*p.window*math.Exp2(float64(p.tries)))
	}
	wall := float64(g.clock.Wall().UnixMilli()) / float64(time.Second/time.Millisecond)
	p.next, p.at = gridProbe, g.now+apart-math.Mod(wall, apart)
	if p.alone {
		p.next = soloProbe
		p.at = max(p.at, p.notBefore)
	}
}

func (grp *group) probeIsDue() bool {
	return grp.probe.at > 0 && grp.gate.now >= grp.probe.at && grp.last.successes > 0 && !grp.probe.low.closed
}

func (grp *group) beginRoutineProbe() {
	p, last := &grp.probe, grp.last
	p.phase, p.kind, p.above, p.resume = probingLow, p.next, last, grp.limit
	p.from, p.until, p.at = 0, p.at+p.window, 0
	if p.kind == gridProbe {
		p.from = grp.gate.now + min(1.5*last.latency, p.window/2)
	} else {
		p.low.reset()
	}
	limit := cmp.Or(p.depth, gentleDepth) * min(last.inFlight/max(last.ratio(), 1), grp.limit)
	if grp.limit >= 2 {
		limit = max(limit, 1)
	}
	grp.setLimit(limit, "probe", "measuring the baseline of "+grp.subject()+" again")
}

func (grp *group) judgeProbe() {
	p, now := &grp.probe, grp.gate.now
	low := p.low.read(now)
	if p.kind == onsetProbe {
		grp.judgeOnset(p.high.read(now), low)
	} else {
		grp.judgeRoutine(p.above, low)
	}
	p.phase = notProbing
	p.high.reset()
	p.low.reset()
	grp.round.reset()
	grp.period.restart(now)
}

func (grp *group) judgeOnset(high, low reading) {
	if low.successes == 0 {
		if high.drops+low.drops > 0 {
			grp.fail()
		}
		return
	}
	if high.successes > 0 && (high.drops+low.drops)*10 <= high.successes+low.successes {
		queued := max(1, high.ratio()*low.inFlight/high.inFlight)
		level := low.ratio() > math.Pow(high.ratio(), 0.6)*math.Pow(queued, 0.4)
		if level && low.ratio() < 1.5*high.ratio() && low.ratio() > 1.15 {
			grp.adoptSlower(&grp.probe.low, low, high.inFlight)
			return
		}
	}
	if high.drops > 0 || low.isClearlyBelow(high, 0.65) {
		grp.probe.proven = true
		low = grp.distrustBaselines(low)
	}
	if grp.isBelowBaseline(low, 2) {
		grp.rebase(&grp.probe.low, low.ratio())
		low.baseline = low.latency
	}
	grp.steer(low, 1)
}

func (grp *group) judgeRoutine(above, low reading) {
	p := &grp.probe
	if p.kind == soloProbe {
		grp.setLimit(p.resume, "probe", "the probe is over")
	}
	p.depth = gentleDepth
	if low.successes < 2 {
		return
	}
	drained := low.isClearlyBelow(above, 0.92)
	p.proven = p.proven || drained
	if p.kind == gridProbe {
		if drained && !p.gridWorks {
			p.gridWorks, p.shared = true, false // worth one more try off the grid
		}
		p.tries++
	} else if !p.alone && (p.confirmed || !drained) {
		// Only now are the instances that began together out of step.
		p.alone, p.shared = drained, !drained
	}
	switch {
	case grp.isBelowBaseline(low, 2):
		grp.rebase(&p.low, low.ratio())
		if low.ratio() < 0.8 {
			p.depth = 0.5
		}
		p.confirmed, p.tries = low.ratio() > 0.87, 0
		grp.last = reading{}
		above.baseline *= low.ratio()
		grp.steer(above, 1)
	case drained:
		p.confirmed, p.confirmedInFlight = true, above.inFlight
	case low.ratio() > 1.1+2*low.scatter && (p.alone || !p.proven || p.kind == gridProbe && p.gridWorks && above.inFlight < 0.5*p.confirmedInFlight):
		grp.adoptSlower(&p.low, low, above.inFlight)
	}
	if p.confirmed {
		// The fraction of the cap is as good as random, and differs between instances.
		_, fraction := math.Modf(1000 * grp.wanted)
		p.notBefore = grp.gate.now + (1+3*fraction)*p.window
		if p.alone {
			// A probe costs about a third of its cohort, so a slow group can afford fewer.
			p.notBefore = grp.gate.now + 50*float64(grp.probeSize())*above.latency/above.inFlight
		}
	}
}

// adoptSlower acts on latency that does not follow the group's own concurrency.
// Either another group's queue explains it, or it is the new baseline.
func (grp *group) adoptSlower(c *cohort, result reading, inFlight float64) {
	g := grp.gate
	if other := g.nearestGroup(grp.members, result.latency-result.baseline, math.Log(1.5)); other != nil && !grp.workers {
		other.setLimit(other.limit+grp.limit, "merged", grp.subject()+" queues with "+other.subject())
		grp.announce(grp.limit, math.Inf(1), "merged", grp.subject()+" moves to "+other.name)
		grp.dissolve(other)
		return
	}
	if grp.workers && g.othersAreQueueing(grp) {
		grp.anchor = reading{}
		grp.round.reset()
		return
	}
	why := fmt.Sprintf("%s takes %.1f times as long at any concurrency, so it is slower and not queueing", grp.subject(), result.ratio())
	grp.rebase(c, result.ratio())
	g.muteScheduler()
	if !grp.probe.proven {
		// Room for all of the demand at the new latency, and for those who waited.
		grp.latency, grp.growing = result.latency, true
		inFlight = max(inFlight, 1.5*result.latency*float64(grp.period.arrivals)/(g.now-grp.period.since))
	}
	grp.setLimit(max(inFlight, grp.limit), "slower", why)
	grp.anchor, grp.last, grp.probe.confirmed, grp.probe.at = reading{}, reading{}, false, 0
	grp.round.reset()
	grp.period.restart(g.now)
}

func (g *Gate) othersAreQueueing(grp *group) bool {
	for _, other := range g.groups {
		if !other.workers && other.overloaded() && other.local == grp.local && other.excess > grp.excess/3 {
			return true
		}
	}
	return false
}

// rebase multiplies the members' baselines by ratio, which a cohort found. A
// route that had many requests in it goes by those.
func (grp *group) rebase(c *cohort, ratio float64) {
	finished := c.latency / c.baseline
	for _, r := range grp.members {
		if r.mean == 0 {
			continue
		}
		own := 1.0
		if s := &r.standing; s.samplesIn(c) > 0 && finished > 0 {
			prior := 2 + 8*r.spread
			own = (s.cohortLatency/r.mean/finished + prior) / (s.cohortCount + prior)
		}
		if ratio > 1.45 {
			if r.proven == 0 {
				r.proven = r.mean
			}
			r.raisedAt = grp.gate.now
		}
		weight := r.weight
		if ratio > 1.45 {
			weight, r.fastest = min(weight, 1+r.standing.samplesIn(c)), 0
		}
		if ratio < 0.6 && weight < 2*firstLesson && len(grp.members) > 1 {
			weight = 0 // learnt in a queue, and from too little to scale
		}
		r.set(r.mean*ratio*own, r.spread, weight)
	}
	grp.baseline *= ratio
	grp.variance *= ratio * ratio
	grp.anchor, grp.foot = reading{}, reading{}
}

// distrustBaselines errs low, now that a queue has shown itself, because a
// baseline too high is much harder to correct in a fleet. It takes back a recent
// rise, which may have been other instances' queue, and suspects a young baseline of holding queueing.
func (grp *group) distrustBaselines(result reading) reading {
	var before, after float64
	for _, r := range grp.members {
		before += r.mean
		if r.proven > 0 && r.proven < r.mean && grp.gate.now-r.raisedAt < max(10, 200*r.mean) {
			r.set(r.proven, r.spread, max(r.weight, firstLesson))
		}
		if young := r.fastest * (1 + 2*grp.gate.usualSpread); r.fastest > 0 && r.mean > 1.5*young && r.weight <= 4*firstLesson && r.born > grp.period.since-40*r.mean {
			r.set(young, grp.gate.usualSpread, min(r.weight, 2))
		}
		r.proven = 0
		after += r.mean
	}
	ratio := after / before
	result.baseline *= ratio
	grp.baseline *= ratio
	grp.variance *= ratio * ratio
	return result
}
