package adaptive

import (
	"math"

	"github.com/headroom/headroom/admit"
)

const (
	// maxWait is the longest that a refusable request waits under overload, and
	// maxDoubtfulWait while overload is in doubt, in seconds.
	maxWait, maxDoubtfulWait = 30, 120
	// maxWaiters bounds the refusable requests in one queue.
	maxWaiters = 20_000
)

// impatient says that waiting is unlikely to help, so that refusals should be quick.
func (grp *group) impatient() bool { return grp.overloaded() || !grp.adaptive() }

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
