package adaptive

import (
	"math"
)

const (
	earlySuccesses = 5
	// deepestCut is the share of its concurrency that a group keeps until latency is seen to follow.
	deepestCut = 0.3
)

// period counts what arrived and ended between two rounds.
type period struct {
	since, firstSuccess                 float64
	arrivals, successes, drops, refused int
	excess, excessSquares               float64
	// The sums over its first few successes.
	earlyLatency, earlyBaseline float64
	overTarget                  int
	slowest                     float64
	routes                      []*route
}

func (p *period) add(r *route, latency, target float64) {
	excess := latency - r.mean
	if p.successes++; p.successes <= earlySuccesses {
		p.earlyLatency, p.earlyBaseline = p.earlyLatency+latency, p.earlyBaseline+r.mean
	}
	p.excess += excess
	p.excessSquares += excess * excess
	p.slowest = max(p.slowest, latency)
	if latency > target {
		p.overTarget++
	}
	if r.standing.periodCount == 0 {
		p.routes = append(p.routes, r)
	}
	r.standing.periodCount++
	r.standing.periodExcess += excess
}

func (p *period) restart(now float64) {
	for _, r := range p.routes {
		r.standing.periodCount, r.standing.periodExcess = 0, 0
	}
	*p = period{since: now, routes: p.routes[:0]}
}

// rounds is the state of a group's ordinary control.
type rounds struct {
	round cohort
	// last is the latest round, level the latest few, and pooled those not yet judged.
	last, level, pooled reading
	// wanted is the law's cap. The cap in force follows it in steps worth reporting.
	wanted float64
	// growing says that the last round found no queue, so that a small one can show the same.
	growing bool
	// startingUp says that workers have not met a queue yet.
	startingUp bool
	// anchor and foot are the rounds at which the present fall and rise of the cap began.
	anchor, foot reading
	// pressure is the backlog that demand would have built had nothing been refused.
	pressure float64
	// demand and throughput are recent rates, and capacity the throughput with the cap full.
	demand, throughput, capacity float64
	// local says that the bottleneck is this process's CPU.
	local bool
}

// enrol adds an admitted request to the cohort that is open, if any.
func (grp *group) enrol(s *Slot) {
	if !grp.adaptive() || s.route.mean == 0 {
		return
	}
	c := &grp.round
	if grp.probe.phase != notProbing {
		c = grp.probe.open(s.start)
	}
	if c == nil || c.closed {
		return
	}
	if c.opened == 0 {
		c.opened, c.openedArea = s.start, grp.area
	}
	s.assumed, c.lopsided = s.route.mean, c.lopsided || s.route.spread > lopsidedSpread
	s.cohort = c.add(s.start, s.assumed)
}

func (grp *group) closeCohort(c *cohort) {
	grp.hold(0)
	c.closed, c.inFlight = true, float64(grp.held)
	if elapsed := grp.gate.now - c.opened; c.opened > 0 && elapsed > 0 {
		c.inFlight = (grp.area - c.openedArea) / elapsed
	}
	if grp.limit < 1 && c == &grp.round && c.size() <= 2 {
		c.inFlight = min(c.inFlight, grp.limit) // a short round misses the pause after its last request
	}
	c.inFlight = max(c.inFlight, minLimit)
}

// roundSize is the number of samples that gives a mean to about 10%.
func (grp *group) roundSize() int { return int(clamp(12+100*grp.spread(), 16, 128)) }

func (grp *group) stepRound() {
	c, now := &grp.round, grp.gate.now
	// A dependency may turn some away at once, so the others get time to succeed.
	failing := c.drops >= 2 && c.successes == 0 && now > c.opened+1.5*grp.baseline
	switch {
	case grp.probe.low.complete():
		grp.endProbe()
		return
	case grp.probeIsDue():
		grp.beginRoutineProbe()
		return
	case !c.closed && c.opened > 0:
		elapsed, size := now-c.opened, c.size()
		enough := c.seen() >= grp.roundSize() || grp.growing && size >= grp.roundSize()/4
		// A quiet group makes do with fewer samples, and moves its cap less.
		slow := size >= 4 && elapsed > 8*grp.latency || size >= 1 && elapsed > 32*grp.baseline || failing
		if (enough || slow) && elapsed > max(grp.latency/3, 0.005) {
			grp.closeCohort(c)
		}
	}
	if c.complete() || c.closed && failing {
		grp.endRound()
		grp.restartRound()
	}
}

func (grp *group) restartRound() {
	grp.round.reset()
	grp.period.restart(grp.gate.now)
}

func (grp *group) endRound() {
	c, before := &grp.round, grp.limit
	result := c.read(grp.gate.now)
	grp.weighDemand()
	switch {
	case result.successes == 0 && result.drops > 0:
		grp.fail()
	case result.successes == 0:
		// Workers that fail fast would open their cap without end, and nobody is refused if they wait.
		if c.ignored > c.lateIgnored && grp.queue.size > 0 && (!grp.workers || grp.queue.refusable > 0) {
			grp.setLimit(2*grp.limit, "room", "requests on "+grp.subject()+" end promptly")
		}
	default:
		// Small rounds are pooled, because a baseline must not move on a few samples.
		if grp.pooled = grp.pooled.merge(result, math.MaxInt); float64(grp.pooled.successes) >= clamp(4+12*grp.spread(), 6, 24) {
			pooled := grp.pooled
			grp.pooled = reading{}
			if result.baseline *= grp.judgeRounds(pooled); result.baseline == 0 {
				return
			}
		}
		confidence := clamp(math.Sqrt(float64(result.successes+result.drops)/float64(grp.roundSize())), 0.4, 1)
		if grp.growing && (result.ratio() < 1.2 || grp.startingUp) && result.successes > 1 {
			confidence = 1
		}
		grp.steer(result, confidence)
		grp.growing = grp.limit > 1.3*before && (result.ratio() < 1.3 || grp.startingUp)
		grp.planProbe()
	}
	grp.endPeriod(result, grp.limit/before)
}

// steer lets the law move the cap. A confidence below 1 takes that part of the step.
func (grp *group) steer(result reading, confidence float64) {
	if math.Abs(math.Log(result.ratio()/grp.level.ratio())) > 0.1+2*grp.doubt(result) {
		grp.level = reading{}
	}
	grp.last, grp.level, grp.outage = result, grp.level.merge(result, grp.roundSize()), outage{}
	grp.startingUp = grp.startingUp && result.ratio() < 1.4 && result.drops == 0
	change := grp.askLaw(Sample{
		Limit: grp.wanted, InFlight: result.inFlight,
		Latency: duration(result.latency), Baseline: duration(result.baseline), Jitter: duration(grp.jitter()),
		Throughput: result.throughput(), Successes: result.successes, Drops: result.drops,
		CPU: grp.gate.cpu(), StartingUp: grp.startingUp,
	})
	wanted := grp.wanted
	if !math.IsNaN(change.Limit) {
		wanted *= math.Pow(clamp(change.Limit, minLimit, math.MaxInt32)/wanted, confidence)
	}
	if anchor := grp.anchor; anchor.successes > 0 && result.drops <= result.successes/4 {
		// Cut no further until there are samples enough to tell whether cutting helps. A tiny cap gives next to none.
		floor := min(grp.wanted, deepestCut*anchor.inFlight)
		if grp.pooled.successes == 0 {
			floor = min(floor, 2)
		}
		wanted = max(wanted, floor)
	}
	wanted = min(wanted, grp.shareLimit())
	grp.fitCeiling()
	reason := change.Reason
	if grp.ceiling < wanted {
		reason = "latency_target"
	}
	bounded := grp.bound(wanted) != wanted
	if wanted = grp.bound(wanted); bounded || math.Abs(math.Log(wanted/grp.limit)) > 0.08 {
		grp.setLimit(wanted, reason, "")
	}
	grp.wanted = wanted
}

// askLaw holds the cap still if the law panics. The panic would leave the gate locked.
func (grp *group) askLaw(sample Sample) (change Change) {
	defer func() {
		if value := recover(); value != nil {
			change = Change{Limit: sample.Limit}
			grp.announcePanic(value)
		}
	}()
	return grp.law.Update(sample)
}
