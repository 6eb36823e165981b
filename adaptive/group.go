package adaptive

import (
	"cmp"
	"math"
	"time"

	"github.com/headroom/headroom/admit"
)

// minLimit is the lowest cap. A cap below 1 holds the mean in flight there,
// which is one instance's share when fifty use a pool of four.
const minLimit = 0.01

// group is routes that queue together, and their cap.
type group struct {
	gate    *Gate
	name    string
	index   int
	members []*route
	workers bool
	// young says that the gate had hardly started when the group's trouble began.
	young bool
	// demandRose is the answer of the last weighDemand.
	demandRose bool
	queue      queue

	limit float64
	// ceiling is what Settings.LatencyTarget allows.
	ceiling float64
	held    int
	// area integrates held over time; credit integrates limit less held.
	area, areaAt, credit float64

	// Recent means over the group's requests. excess follows the last few.
	latency, baseline, variance, excess float64

	founded, lostAt, lastFull, lastSuccess, overtaken float64
	refusingSince                                     time.Time
	refusals                                          [2]*admit.Refusal

	law    Algorithm
	period period
	rounds
	probe  probe
	belief belief
	outage outage
	shadow shadowQueue
}

func (grp *group) adaptive() bool   { return grp.index >= 0 }
func (grp *group) capping() bool    { return grp.adaptive() || !math.IsInf(grp.limit, 1) }
func (grp *group) overloaded() bool { return !grp.refusingSince.IsZero() }

func (grp *group) shownLimit() float64 {
	if math.IsInf(grp.limit, 1) {
		return 0
	}
	return grp.limit
}

// jitter is the delay that the law allows for. Workers are always ready, so they need next to none.
func (grp *group) jitter() float64 {
	if grp.workers && grp.demand == 0 {
		return jitter / 100
	}
	return jitter + grp.gate.scheduler.noise/4
}

// spread is the variance of an unqueued request's latency over the square of the mean.
func (grp *group) spread() float64 {
	if grp.baseline == 0 {
		return priorSpread
	}
	return grp.variance / (grp.baseline * grp.baseline)
}

func (grp *group) expect(r *route) {
	if r.mean > 0 {
		grp.baseline = blend(grp.baseline, r.mean, 1.0/32)
		grp.variance = blend(grp.variance, r.spread*r.mean*r.mean, 1.0/32)
		grp.latency = max(grp.latency, grp.baseline/2)
	}
}

func (grp *group) bound(limit float64) float64 {
	settings := &grp.gate.settings
	limit = max(min(limit, grp.ceiling), minLimit, float64(settings.MinLimit))
	if grp.workers || !grp.belief.proven && grp.probe.phase == notProbing {
		limit = max(limit, 1)
	}
	if settings.MaxLimit > 0 {
		limit = min(limit, float64(settings.MaxLimit))
	}
	return limit
}

// hold changes the number of slots in use.
func (grp *group) hold(slots int) {
	if grp.adaptive() {
		elapsed := grp.gate.now - grp.areaAt
		grp.areaAt = grp.gate.now
		grp.area += float64(grp.held) * elapsed
		// A backlog from before the cap is no debt.
		if held := float64(grp.held); elapsed > 0 && held < grp.limit+1 {
			grp.credit = min(grp.credit+(grp.limit-held)*elapsed, grp.baseline)
		}
	}
	grp.held += slots
}

// hasRoom lends the slot that is the cap's fraction for that fraction of the
// time. A critical request may borrow it ahead.
func (grp *group) hasRoom(priority admit.Priority) bool {
	held := float64(grp.held)
	if held+1 <= grp.limit {
		return true
	}
	if held >= grp.limit {
		return false
	}
	grp.hold(0)
	return grp.credit >= 0 || priority >= admit.Critical && grp.credit > -4*grp.baseline
}

func (grp *group) succeeded(s *Slot, latency float64) {
	r := s.route
	if !grp.capping() {
		return
	}
	grp.expect(r)
	grp.latency = blend(grp.latency, latency, 1.0/16)
	if !grp.adaptive() {
		grp.period.successes++
		return
	}
	grp.recover(s)
	grp.credit = max(grp.credit, -2*latency) // a debt from a hang must not outlast it
	grp.lastSuccess, grp.overtaken = grp.gate.now, max(grp.overtaken, s.start)
	if r.mean > 0 {
		grp.excess += (latency - r.mean - grp.excess) / 8
		grp.period.firstSuccess = cmp.Or(grp.period.firstSuccess, grp.gate.now)
		grp.period.add(r, latency, grp.gate.settings.LatencyTarget.Seconds())
	}
}

// step advances whichever measurement is under way, and lifts a cap that nothing needs.
func (grp *group) step() {
	g := grp.gate
	switch idle := g.now - grp.lastFull; {
	case grp.workers || grp.belief.checks > 0 && idle < 4*mainGrid*grp.probe.window || idle < max(2, 20*grp.latency):
		if idle > max(1, 4*grp.latency) {
			grp.setOverloaded(false)
			grp.belief.proven = grp.belief.proven && grp.last.ratio() > 1.25
		}
	case g.shadow:
		grp.endShadow()
		return
	default:
		grp.lift("unused", "demand on "+grp.subject()+" has stayed below it")
		return
	}
	switch {
	case g.shadow:
		grp.stepShadow()
	case grp.holdsLongPolls():
		grp.relearn()
	case grp.probe.phase != notProbing:
		grp.stepProbe()
	default:
		grp.stepRound()
	}
}

func (grp *group) lift(reason, why string) {
	grp.announce(grp.limit, math.Inf(1), reason, why)
	grp.dissolve(grp.gate.rest)
}
