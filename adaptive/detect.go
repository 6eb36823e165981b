package adaptive

import (
	"math"
	"slices"
)

// Suspicion is a cumulative sum of log-likelihood ratios for "half of the
// requests are overdue" against "one in twenty is". A request counts as it
// becomes overdue, not when it ends, so a hang is seen as soon as a queue.
const (
	slowEvidence   = 2.3
	promptEvidence = -0.64
	tripEvidence   = 7 * slowEvidence * 0.99
)

type routeSuspicion struct {
	sum float64
	// overTarget sums the successes over Settings.LatencyTarget, less their allowance.
	overTarget float64
	// slowStart and promptStart are the starts of the latest overdue and prompt requests.
	slowStart, promptStart float64
	nextWitness            float64
}

// witness picks the requests that feed the shared sum: one for each slow mark
// at most, so that a busy route cannot drown out the quiet ones.
func (s *routeSuspicion) witness(now, slowMark float64) bool {
	if now < s.nextWitness {
		return false
	}
	s.nextWitness = now + slowMark
	return true
}

// sharedSuspicion pools the evidence of routes that are too quiet to give enough alone.
type sharedSuspicion struct {
	sum          float64
	since        float64 // the start of the run's first overdue request
	slow, prompt int
}

// weighSlow counts an overdue or dropped request.
func (g *Gate) weighSlow(s *Slot) {
	r := s.route
	if r.group.adaptive() || r.excusesSlow() {
		return
	}
	r.suspicion.slowStart = max(r.suspicion.slowStart, s.start)
	if r.suspicion.sum += slowEvidence; r.suspicion.sum >= tripEvidence {
		g.trip([]*route{r}, nil)
		return
	}
	if g.joinBroadQueue(r) {
		return
	}
	if shared := &g.suspicion; s.pooled {
		if shared.sum == 0 {
			*shared = sharedSuspicion{since: s.start}
		}
		shared.slow++
		if shared.sum += slowEvidence; shared.sum >= tripEvidence {
			g.tripShared()
		}
	}
}

func (g *Gate) weighSuccess(s *Slot, latency float64) {
	r := s.route
	if r.mean == 0 {
		return
	}
	r.standing.observe(latency-r.mean, g.now, r.slowMark)
	if r.group.adaptive() {
		return
	}
	if !s.overdue {
		r.usualHeld += (float64(r.held) - r.usualHeld) / clamp(r.weight, 1, 128)
		r.suspicion.sum = max(r.suspicion.sum+promptEvidence, 0)
		r.suspicion.promptStart = max(r.suspicion.promptStart, s.start)
		if shared := &g.suspicion; s.pooled && shared.sum > 0 {
			shared.sum = max(shared.sum+promptEvidence, 0)
			if s.start > shared.since {
				shared.prompt++
			}
		}
	}
	if !g.weighTarget(r, latency) {
		g.weighAffinity(r, latency)
	}
}

// tripShared caps the routes that were slow in this run. If nearly all that
// were heard from were slow, the quiet ones like them are presumed to be too.
func (g *Gate) tripShared() {
	shared := g.suspicion
	g.suspicion = sharedSuspicion{}
	var slow, presumed []*route
	var slowMarks, latest float64
	for _, r := range g.routes.all {
		if s := r.suspicion; !r.group.adaptive() && s.sum > 0 && s.slowStart >= max(shared.since, s.promptStart) {
			slow = append(slow, r)
			slowMarks, latest = slowMarks+r.slowMark, max(latest, s.slowStart)
		}
	}
	if len(slow) == 0 {
		return
	}
	if len(slow) >= 4 && shared.slow >= 2*shared.prompt {
		usual := slowMarks / float64(len(slow))
		for _, r := range g.routes.all {
			alike := r.slowMark < 5*usual && (r.mean > 0 || r.lesson.runningAges(g.now) <= 5*usual)
			if alike && !r.group.adaptive() && r.suspicion.promptStart < latest && !slices.Contains(slow, r) {
				presumed = append(presumed, r)
			}
		}
	}
	g.trip(slow, presumed)
}

// trip puts routes under a cap: that of a group with a like excess, or a new one.
func (g *Gate) trip(slow, presumed []*route) {
	// An overdue request gives only the least that its excess can be.
	var least, known, most float64
	for _, r := range slow {
		least += max(r.standing.excess, r.slowMark-r.mean) / float64(len(slow))
		if g.now-r.standing.excessAt < r.slowMark/2 {
			known++
		}
	}
	if most = 3 * least; 2*known <= float64(len(slow)) {
		most = math.Inf(1)
	}
	grp := g.groupWithExcess(slow, least/3, most)
	founded := grp == nil
	if founded {
		grp = g.found()
	}
	before := grp.held
	for _, r := range slow {
		grp.take(r, 0)
	}
	for _, r := range presumed {
		if !r.standing.barredFrom(grp) {
			grp.take(r, presumedEvidence)
		}
	}
	if founded {
		grp.excess = least
		grp.beginOnset()
	} else {
		grp.makeRoom(before)
	}
}

// makeRoom is for routes that have just joined, when the group held before. Until
// a queue is proven, the cap must not shut them out.
func (grp *group) makeRoom(before int) {
	joined := float64(grp.held - before)
	inDoubt := joined > 0 && (!grp.belief.proven || !grp.belief.alone() && !grp.mayShareOverload())
	switch p := &grp.probe; {
	case joined == 0 || grp.workers:
	case grp.onset() && p.phase == probingHigh:
		grp.setLimit(grp.limit+joined, "congestion", "more routes are overdue")
		p.high.inFlight += joined
	case grp.onset() && p.low.opened == 0 && joined < 2*p.high.inFlight:
		grp.setLimit(grp.limit+joined/3, "congestion", "more routes are overdue")
		p.high.inFlight += joined
	case joined > 3*grp.limit+4:
		// What was known of the group says little about routes so much busier.
		grp.belief = belief{}
		grp.setLimit(1.1*float64(grp.held), "congestion", "more routes are overdue")
		grp.beginOnset()
	case p.phase != notProbing:
		if p.joined += joined; inDoubt {
			p.resume += joined
		}
	case inDoubt:
		grp.setLimit(grp.limit+joined, "congestion", "more routes are overdue")
	}
}
