package adaptive

import (
	"math"

	"github.com/headroom/headroom/admit"
)

const (
	// maxHold is the longest that any request counts against an adaptive cap, in seconds.
	maxHold     = 600
	soonestLook = 1e-5
)

// start begins the measured life of a timed request.
func (g *Gate) start(s *Slot) {
	r := s.route
	s.start = g.now
	g.takeSlot(s)
	if g.firstRequests.count == 0 {
		g.born = g.now
	}
	s.rank = g.firstRequests.add(r)
	r.markDemand(g.now)
	r.enrol(s)
	r.group.enrol(s)
	g.watchDip(s)
	s.pooled = r.suspicion.witness(g.now, r.slowMark)
	look := r.nextLook(0)
	if s.surging = r.isSurging(); s.surging {
		look = r.surgeMark()
	}
	g.agenda.set(s, g.now+look)
}

func (g *Gate) takeSlot(s *Slot) {
	s.stage = running
	s.route.held += s.stands
	s.route.group.hold(s.stands)
}

func (g *Gate) freeSlot(s *Slot, next stage) {
	if s.stage == running {
		s.route.held -= s.stands
		s.route.group.hold(-s.stands)
	}
	s.stage = next
	g.agenda.drop(s)
}

// Leave ends an admitted request. It returns the outcome as counted, which is success, overloaded or ignored.
func (g *Gate) Leave(s *Slot, outcome admit.Outcome) admit.Outcome {
	switch {
	case s.route == nil:
		return outcome
	case !s.timed && outcome == admit.OutcomeSuccess:
		s.route.succeeded.Add(1)
		return outcome
	case !s.timed && outcome != admit.OutcomeOverloaded:
		s.route.counts.ignored.Add(1)
		return admit.OutcomeIgnored
	}
	g.lock()
	defer g.unlock()
	outcome = g.conclude(s, outcome)
	s.route.countOutcome(outcome)
	return outcome
}

// Detach ends the measured part of a request with outcome and frees its slot. Leave must still follow.
func (g *Gate) Detach(s *Slot, outcome admit.Outcome) {
	if s.timed {
		g.lock()
		defer g.unlock()
		g.conclude(s, outcome)
	}
}

// conclude frees the request's slot and draws what evidence there is from it.
func (g *Gate) conclude(s *Slot, outcome admit.Outcome) admit.Outcome {
	r, latency, measured := s.route, s.age(g.now), s.stage != unmeasured
	g.freeSlot(s, unmeasured)
	if measured {
		r.learn(s, latency, outcome)
	}
	switch {
	case outcome == admit.OutcomeAbandoned && measured && s.overdue && latency > r.recent:
		// One given up sooner than others succeed had spent its time elsewhere, perhaps waiting here.
		outcome = admit.OutcomeOverloaded
	case outcome > admit.OutcomeOverloaded:
		outcome = admit.OutcomeIgnored
	}
	if !measured {
		return outcome
	}
	if outcome == admit.OutcomeSuccess {
		g.weighMix(s, latency)
	}
	s.leaveCohort(latency, outcome)
	if s.surging {
		g.weighSurge(s, true)
	}
	if outcome == admit.OutcomeSuccess {
		s.leaveDip(latency)
	} else {
		s.leaveDip(0)
	}
	switch outcome {
	case admit.OutcomeSuccess:
		g.trouble.succeeded()
		r.recent = blend(r.recent, latency, 1.0/16)
		r.overtaken = max(r.overtaken, s.start)
		r.group.succeeded(s, latency)
		g.weighSuccess(s, latency)
		if s.rank > 0 {
			g.weighFirst(s, latency)
		}
	case admit.OutcomeOverloaded:
		r.group.period.drops++
		r.abandonStudy()
		if s.waited < latency/4 { // or else the gate's own queue used up the caller's time
			g.trouble.dropped(g.now)
		}
		if !s.overdue {
			g.weighSlow(s)
		}
	}
	return outcome
}

// attend deals with a slot whose time on the agenda has come.
func (g *Gate) attend(s *Slot) {
	r, age := s.route, s.age(g.now)
	switch {
	case s.stage == waiting:
		r.group.turnAway(s, s.expiry)
	case s.pauses > 0:
		g.freeSlot(s, parked)
		s.leaveMeasurements()
	case s.stage == parked:
		g.takeSlot(s)
		g.agenda.set(s, g.now+r.nextLook(age))
	case g.isStray(s, age):
		g.writeOff(s)
	default:
		look := math.Inf(1)
		if noise := g.scheduler.noise; noise > 0 && !s.overdue {
			age, look = age-noise, timeSlice/2 // the excuse may not last
		}
		if r.weight > 0 && r.weight < firstLesson/2 && r.lesson.size() > 3 {
			age /= 4 // a better baseline is on its way
		}
		g.agenda.set(s, g.now+min(look, r.nextLook(age)))
		s.overtaken = s.overtaken || s.passed && s.overdue
		s.passed = s.overdue && r.mix.quickStart > s.start
		if s.surging {
			g.weighSurge(s, age < r.surgeMark()-soonestLook)
		}
		if !s.overdue && r.mean > 0 && age >= r.slowMark-soonestLook {
			s.overdue = true
			g.weighSlow(s)
		}
	}
}

// nextLook is how long to leave alone a request that has run for age.
func (r *route) nextLook(age float64) float64 {
	if left := r.slowMark - age; left > soonestLook {
		return left
	}
	return max(age/2, jitter)
}

// isStray reports whether a request is a leak or a long poll among short calls:
// very old, and long since overtaken. In a queue or a hang, nothing overtakes.
func (g *Gate) isStray(s *Slot, age float64) bool {
	r := s.route
	overtaken := max(r.overtaken, r.group.overtaken) > s.start+age/2
	if r.mean == 0 {
		return age > maxHold || overtaken && r.group.adaptive() && age > math.Max(30*r.group.latency, 1)
	}
	return age > math.Max(maxHold, 4*r.slowMark) || overtaken && age > math.Max(30*r.slowMark, 1)
}

func (g *Gate) writeOff(s *Slot) {
	s.leaveMeasurements()
	if g.settings.MaxLimit > 0 && !s.route.group.adaptive() {
		g.agenda.drop(s) // a maximum is a promise, so the slot stays taken
		return
	}
	g.freeSlot(s, writtenOff)
}

// Pause stops a request's clock. If it is still paused when it would become overdue, it gives up its slot.
func (g *Gate) Pause(s *Slot) {
	if !s.timed {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if s.pauses++; s.pauses == 1 {
		s.pausedAt = g.readClock()
	}
}

// Resume ends a Pause. A request that gave up its slot takes one again, even
// over the cap, once it has run for a while without another pause.
func (g *Gate) Resume(s *Slot) {
	if !s.timed {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if s.pauses == 0 {
		return
	}
	if s.pauses--; s.pauses > 0 {
		return
	}
	now := g.readClock()
	s.start += now - s.pausedAt
	if s.stage == parked {
		g.agenda.set(s, now+max(s.route.mean/4, 1e-3))
	}
}
