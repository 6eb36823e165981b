package adaptive

import "math"

// A probe lowers the cap for a moment and measures latency under it. It answers
// what latency alone cannot: is this a queue or slower work, and is the baseline
// itself free of queueing? This file runs probes; verdict.go reads them.
type probe struct {
	phase     probePhase
	kind      probeKind
	high, low cohort
	// above is what the group showed before the cap was lowered, and resume the cap to go back to.
	above  reading
	resume float64
	// from and until bound the admissions that a grid probe measures.
	from, until float64
	// cold says that the routes were overloaded from their start. joined counts
	// the requests of routes that joined too late for the probe to hold them back.
	cold    bool
	joined  float64
	repeats int
	// members is how many routes the onset probe was sized for.
	members int
	// drainRate is the throughput while the backlog of an onset drained, or 0 if unknown.
	drainRate float64
	// onMainGrid says that instances in no doubt share the window too.
	onMainGrid bool

	// at is when the next probe starts, or 0.
	at, notBefore float64
	next          probeKind
	window        float64
}

type probePhase uint8

const (
	notProbing probePhase = iota
	probingHigh
	probingLow
)

type probeKind uint8

const (
	onsetProbe probeKind = iota // as the group is founded
	soloProbe                   // at once, for as long as its cohort needs
	gridProbe                   // in a window that a fleet shares
)

const (
	// The share of the estimated capacity that a probe allows.
	soloDepth, gridDepth, descentDepth = 0.7, 0.6, 0.45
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

// probeSize is the number of samples that gives a mean to about 12%.
func (grp *group) probeSize() int { return int(clamp(8+60*grp.spread(), 8, 80)) }

func (grp *group) stepProbe() {
	p, now := &grp.probe, grp.gate.now
	switch {
	case p.phase == probingHigh:
		grp.stepHigh()
		return
	case p.kind == gridProbe:
		// With no queue proven, nobody needs the rest of the window, and demand is kept waiting.
		checked := grp.belief.checks > 0 && !grp.belief.proven && p.low.size() > 2*grp.probeSize() && now > p.from+grp.latency
		if now >= p.until || checked {
			grp.endWindow()
		}
		return
	case p.kind == onsetProbe && p.low.opened == 0:
		p.drainRate = 0
		if period := &grp.period; period.successes >= 12 {
			p.drainRate = float64(period.successes) / (now - period.firstSuccess)
		}
		grp.deepenOnset()
	}
	if grp.onset() && grp.hasOutgrownOnset() {
		p.repeats++
		grp.setLimit(grp.demandAt(grp.latency), "congestion", "more routes are overdue")
		grp.beginOnset()
		return
	}
	low, high := &p.low, &p.high
	// A probe that starves for samples must not hold the cap down for long.
	starved := low.opened > 0 && now > low.opened+16*grp.latency
	if !low.closed && (starved || low.seen() >= grp.lowSize() && now > low.opened+grp.baseline/4) {
		grp.closeCohort(low)
	}
	failing := high.successes+low.successes == 0 && high.drops+low.drops >= 4
	highKnown := p.kind != onsetProbe || high.complete() || high.runningAges(now)*float64(low.successes) > 2*low.latency*float64(high.running)
	if failing || low.complete() && highKnown {
		grp.endProbe()
	}
}

// lowSize is the number of samples that the low cohort needs. At an onset, the
// further apart the two explanations are, the fewer.
func (grp *group) lowSize() int {
	if grp.probe.kind != onsetProbe {
		return grp.probeSize()
	}
	apart := math.Log(clamp(grp.highRatio(), 1.4, 3))
	return int(clamp(24*grp.spread()/(apart*apart), 6, 64))
}

// planProbe sets the time of the next probe, after each round.
func (grp *group) planProbe() {
	p, b, g, last := &grp.probe, &grp.belief, grp.gate, grp.last
	p.at = 0
	queued := !grp.growing && (b.proven || last.ratio() < 2.5 || grp.anchor.successes == 0) && last.inFlight > 0.6*grp.limit && last.ratio() > 1.15
	// Under the jitter the baseline hardly matters, and under a latency target not at all.
	if last.successes == 0 || !queued && b.checks == 0 || last.baseline < grp.jitter()/2 || grp.ceiling <= grp.limit {
		return
	}
	if grp.wanted < 1.2*deepestCut*grp.anchor.inFlight {
		return // the rounds are a probe already, and need every sample
	}
	p.window = windowFor(grp.baseline)
	apart := mainGrid * p.window
	if !b.confirmed || b.checks > 0 {
		apart = min(apart, fineGrid*p.window*math.Exp2(float64(b.fruitless/2)))
	}
	wall := g.wall()
	wait := apart - math.Mod(wall, apart)
	p.next, p.at = gridProbe, g.now+wait
	p.onMainGrid = math.Mod(wall+wait+p.window/2, mainGrid*p.window) < p.window
	switch {
	case b.checks > 0:
	case b.alone() && b.confirmed:
		p.next, p.at = soloProbe, max(p.at, p.notBefore)
	case !b.shared() && grp.limit > 1:
		p.next, p.at = soloProbe, max(g.now, p.notBefore)
		if phase := math.Mod(wall+p.at-g.now, fineGrid*p.window) / p.window; !b.descending && !b.alone() && (phase < 1.2 || phase > fineGrid-0.5) {
			// In a window, the others' probes would pass for its own.
			p.at += math.Mod(fineGrid+1.5-phase, fineGrid) * p.window
		}
	}
}

func (grp *group) probeIsDue() bool {
	p := &grp.probe
	return p.at > 0 && grp.gate.now >= p.at && grp.last.successes > 0 && grp.level.successes > 0 && !p.low.closed
}

func (grp *group) beginRoutineProbe() {
	p, last := &grp.probe, grp.last
	p.phase, p.kind, p.above, p.resume = probingLow, p.next, grp.level, grp.limit
	p.from, p.until, p.joined = 0, p.at+p.window, 0
	depth := gridDepth
	if p.kind == gridProbe {
		// The others' queue has to drain too.
		p.from = p.at + min(1.5*last.latency, p.window/2)
		if !grp.round.closed && grp.round.size() > 0 {
			grp.closeCohort(&grp.round) // or a quiet group would never finish one between windows
		}
	} else {
		depth = soloDepth
		p.low.reset()
	}
	if b := &grp.belief; b.descending || p.kind == gridProbe && !b.confirmed && b.doubts > 0 && b.proven {
		depth = descentDepth
	}
	p.at = 0
	limit := depth * min(last.inFlight/clamp(last.ratio(), 1, 3+jitter/last.baseline), grp.limit)
	if grp.limit >= 2 && p.kind == soloProbe {
		limit = max(limit, 1)
	}
	grp.setLimit(limit, "probe", "measuring the baseline of "+grp.subject()+" again")
}

// endWindow ends one window of a grid probe. An instance with a small share
// gathers its cohort over several. The verdict follows when the cohort has finished.
func (grp *group) endWindow() {
	p := &grp.probe
	p.low.inFlight = grp.limit
	grp.setLimit(p.resume, "probe", "the probe is over")
	p.phase = notProbing
	p.low.closed = p.low.size() >= max(grp.probeSize()/3, 4)
	grp.period.restart(grp.gate.now)
	grp.planProbe()
}

func (grp *group) endProbe() {
	p, now := &grp.probe, grp.gate.now
	low := p.low.read(now)
	p.phase = notProbing
	grp.weighDemand()
	switch p.kind {
	case onsetProbe:
		if !grp.judgeOnset(p.high.read(now), low) {
			return
		}
	case soloProbe:
		grp.setLimit(p.resume, "probe", "the probe is over")
		fallthrough
	case gridProbe:
		grp.judgeRoutine(p.above, low)
	}
	p.high.reset()
	p.low.reset()
	if p.kind != gridProbe || grp.level.successes == 0 {
		grp.restartRound()
	}
	if b := &grp.belief; !b.descending {
		// Instances that began together fall out of step, by the cap's last digits.
		_, chance := math.Modf(1000 * grp.wanted)
		p.notBefore = now + (1+4*chance)*p.window
		if b.alone() && !b.confirmed {
			p.notBefore = now
		} else if b.alone() {
			// A probe costs about a third of its cohort, so a slow group can afford fewer.
			p.notBefore = now + 50*float64(grp.probeSize())*p.above.latency/p.above.inFlight
		}
	}
}
