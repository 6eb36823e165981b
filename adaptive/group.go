package adaptive

import (
	"cmp"
	"math"
	"time"

	"github.com/headroom/headroom/admit"
)

const (
	// minLimit is the lowest cap. A cap below 1 holds the mean in flight there,
	// which is one instance's share when fifty use a pool of four.
	minLimit = 0.01
	// maxWait is the longest that a refusable request waits under overload, and
	// maxDoubtfulWait while overload is in doubt, in seconds.
	maxWait, maxDoubtfulWait = 30, 120
	// maxWaiters bounds the refusable requests in one queue.
	maxWaiters = 20_000
)

// group is routes that queue together, and their cap.
type group struct {
	gate    *Gate
	name    string
	index   int
	members []*route
	workers bool
	queue   queue

	limit float64
	// ceiling is what Settings.LatencyTarget allows.
	ceiling float64
	held    int
	// area integrates held over time; credit integrates limit less held.
	area, areaAt, credit float64

	// Recent means over the group's requests. excess follows the last few.
	latency, baseline, variance, excess float64

	founded, lostAt, lastFull, lastSuccess, overtaken float64
	refusingSince                             time.Time
	refusals                                  [2]*admit.Refusal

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

// impatient says that waiting is unlikely to help, so that refusals should be quick.
func (grp *group) impatient() bool { return grp.overloaded() || !grp.adaptive() }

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

// patience is how long a refusable request may wait. While overload is in doubt
// it outlasts a probe and the backlog behind it.
func (grp *group) patience(favoured bool) float64 {
	if !grp.impatient() {
		if b := &grp.belief; b.proven && b.confirmed && grp.lostAt > 0 && grp.gate.now < grp.lostAt+max(5, 100*grp.latency) {
			// Demand is at about capacity, so the oldest waiters' turn may never come.
			return clamp(8*grp.latency, 0.1, maxWait)
		}
		return clamp(32*grp.latency, 1, maxDoubtfulWait)
	}
	wait := max(1.5*grp.baseline, 0.025)
	if favoured {
		wait = max(4*wait, 4*grp.latency)
	}
	return min(wait, maxWait)
}

// depth is how many refusable requests may wait: under overload, about as many as one latency clears.
func (grp *group) depth() int {
	if grp.impatient() {
		return int(min(grp.limit+4, maxWaiters))
	}
	return maxWaiters
}

func (grp *group) enqueue(s *Slot, request *admit.Request, timeLeft float64) {
	g := grp.gate
	s.stage = waiting
	s.route.waiting++
	s.charge = float64(request.Units()) * max(s.route.mean, minLatency) / max(grp.baseline, s.route.mean/100, minLatency)
	if request.Weight > 0 {
		s.charge /= clamp(float64(request.Weight), 1e-6, 1e6)
	}
	grp.queue.add(s)
	grp.lastFull = g.now
	if s.manner == Refusable {
		wait := grp.patience(s.priority == admit.Critical || grp.queue.isUnderShare(s))
		s.expiry = admit.ReasonOverload
		if latest := max(timeLeft-s.route.mean, timeLeft/4); latest < wait {
			wait, s.expiry = latest, admit.ReasonDeadline
		}
		g.agenda.set(s, g.now+wait)
	}
}

func (grp *group) dequeue(s *Slot) {
	g := grp.gate
	grp.queue.remove(s)
	g.agenda.drop(s)
	s.stage, s.waited = unmeasured, g.now-s.start
	s.route.waiting--
	if s.waited > 0 {
		s.route.counts.waited++
		s.route.counts.waitTime += s.waited
	}
}

func (grp *group) turnAway(s *Slot, reason admit.Reason) {
	g := grp.gate
	grp.dequeue(s)
	if reason == admit.ReasonOverload {
		grp.period.refused++
		grp.lostAt = g.now
	} else {
		grp.lose(s)
	}
	g.refuse(s, grp.refusal(reason))
	g.decided = append(g.decided, s)
}

// lose counts a waiter whose caller ran out of time as a refusal, unless it had next to none.
func (grp *group) lose(s *Slot) {
	if s.manner == Refusable && s.waited > max(8*grp.latency, 0.25) {
		grp.period.refused++
		grp.lostAt = grp.gate.now
	}
}

// serve hands free slots to waiters and trims the queue. It returns how soon it must run again.
func (grp *group) serve() float64 {
	g := grp.gate
	for grp.queue.size > 0 {
		s := grp.queue.first()
		if !g.shadow && !grp.hasRoom(s.priority) && !grp.allowTrial() {
			break
		}
		grp.queue.charge(s)
		grp.dequeue(s)
		g.start(s)
		g.decided = append(g.decided, s)
	}
	if grp.queue.size == 0 {
		return math.Inf(1)
	}
	grp.lastFull = g.now
	for grp.queue.refusable > grp.depth() {
		grp.turnAway(grp.queue.last(), admit.ReasonOverload)
	}
	return clamp(grp.latency/2, 0.002, 0.1)
}

// wouldBeLast reports whether the request would join a standing queue with no claim to pass anyone in it.
func (grp *group) wouldBeLast(request *admit.Request) bool {
	if grp.queue.refusable < grp.depth() {
		return request.Priority < admit.Critical && request.Tenant == "" && !grp.adaptive()
	}
	last := grp.queue.last()
	return request.Priority < last.priority ||
		request.Priority == last.priority && grp.gate.tenants.key(request.Tenant) == last.tenant
}

// refusal returns a shared value while it stays the same, so that refusing allocates nothing.
func (grp *group) refusal(reason admit.Reason) *admit.Refusal {
	if reason == admit.ReasonClosed {
		return &admit.Refusal{Reason: reason}
	}
	cached := &grp.refusals[0]
	if reason == admit.ReasonDeadline {
		cached = &grp.refusals[1]
	}
	retry := duration(clamp(math.Ceil(grp.baseline), 1, maxWait))
	if *cached == nil || (*cached).RetryAfter != retry {
		*cached = &admit.Refusal{Reason: reason, Rule: grp.name, RetryAfter: retry}
	}
	return *cached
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
	case grp.probe.phase != notProbing:
		grp.stepProbe()
	default:
		grp.stepRound()
	}
}

// stepFixed keeps the figures of the group whose only cap is MaxLimit.
func (grp *group) stepFixed() {
	p, now := &grp.period, grp.gate.now
	if !grp.capping() || now-p.since < max(0.25, grp.latency) {
		return
	}
	grp.measureRates(p.refused > 0)
	grp.setOverloaded(p.refused > 0 && now-grp.lastFull < 1)
	p.restart(now)
}

func (grp *group) lift(reason, why string) {
	grp.announce(grp.limit, math.Inf(1), reason, why)
	grp.dissolve(grp.gate.rest)
}
