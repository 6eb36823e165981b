package adaptive

import (
	"fmt"
	"math"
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
	if r.group.adaptive() {
		return
	}
	r.suspicion.slowStart = max(r.suspicion.slowStart, s.start)
	if r.suspicion.sum += slowEvidence; r.suspicion.sum >= tripEvidence {
		g.trip([]*route{r}, nil)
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
	r.standing.excess += (latency - r.mean - r.standing.excess) / 4
	if r.group.adaptive() {
		return
	}
	if !s.overdue {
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
	var slow, unheard []*route
	var slowMarks float64
	for _, r := range g.routes.all {
		switch suspicion := r.suspicion; {
		case r.group.adaptive():
		case suspicion.sum > 0 && suspicion.slowStart >= max(shared.since, suspicion.promptStart):
			slow = append(slow, r)
			slowMarks += r.slowMark
		case suspicion.promptStart < (shared.since+g.now)/2-r.slowMark/2:
			unheard = append(unheard, r)
		}
	}
	if len(slow) == 0 {
		return
	}
	var presumed []*route
	if len(slow) >= 4 && shared.slow >= 3*shared.prompt {
		usual := slowMarks / float64(len(slow))
		for _, r := range unheard {
			if r.slowMark < 5*usual && (r.mean > 0 || r.lesson.runningAges(g.now) <= 5*usual) {
				presumed = append(presumed, r)
			}
		}
	}
	g.trip(slow, presumed)
}

// trip puts routes under a cap: that of a group with a like excess, or a new one.
func (g *Gate) trip(slow, presumed []*route) {
	var excess float64
	for _, r := range slow {
		excess += max(r.standing.excess, r.slowMark-r.mean) / float64(len(slow))
	}
	grp := g.nearestGroup(slow, excess, math.Log(3))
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
		grp.excess = excess
		grp.beginOnset()
	} else {
		grp.makeRoom(before)
	}
}

// makeRoom is for routes that have just joined, when the group held before. Until
// a queue is proven, the cap must not shut them out, and a probe that they would spoil starts over.
func (grp *group) makeRoom(before int) {
	joined := float64(grp.held - before)
	switch p := &grp.probe; {
	case joined == 0 || grp.workers:
	case grp.onset() && p.low.opened == 0 && float64(grp.held) < 2*p.high.inFlight:
	case grp.onset() && p.phase == probingLow && p.low.opened == 0, !grp.belief.proven && p.phase == notProbing && joined > 2*grp.limit:
		grp.setLimit(math.Inf(1), "congestion", "more routes are overdue")
		grp.beginOnset()
	case grp.onset():
		grp.setLimit(grp.limit+joined/3, "congestion", "more routes are overdue")
	case !grp.belief.proven:
		grp.setLimit(grp.limit+joined, "congestion", "more routes are overdue")
	}
}

// subject names the group's routes in a sentence.
func (grp *group) subject() string {
	switch len(grp.members) {
	case 0:
		return "all routes"
	case 1:
		return grp.members[0].name
	case 2:
		return grp.members[0].name + " and " + grp.members[1].name
	}
	return fmt.Sprintf("%s and %d other routes", grp.members[0].name, len(grp.members)-1)
}
