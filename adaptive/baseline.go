package adaptive

import (
	"cmp"
	"math"

	"github.com/headroom/headroom/admit"
)

const (
	// jitter is the delay that timers, the scheduler and the collector add on a healthy machine.
	jitter = 0.003
	// minLatency keeps ratios finite on a coarse or virtual clock.
	minLatency = 1e-6
	// firstLesson is how many of a route's first requests give its first baseline.
	firstLesson = 8
	// priorSpread stands in for a route's spread until it has shown its own.
	priorSpread = 0.3
)

// baseline is a route's latency with no queue. It is learnt from one cohort, a
// lesson, after another. Once settled it only falls, so that a slowly growing
// queue cannot become normal; it rises only when a probe shows that the work
// itself is slower.
type baseline struct {
	// mean is 0 until known.
	mean float64
	// spread is the variance over the square of the mean.
	spread float64
	// weight is how many samples mean rests on, or 0 if it is a guess.
	weight float64
	// slowMark is the age at which a request is overdue. Whatever the
	// distribution, at most one in eight passes it (Cantelli's inequality).
	slowMark float64
	// beforeRaise is the mean before it was last raised, kept until trustedFrom in case that was a mistake.
	beforeRaise, trustedFrom float64

	lesson cohort
	// timeouts sums the latencies of the lesson's abandoned requests.
	timeouts float64
}

func (b *baseline) set(mean, spread, weight float64) {
	b.mean, b.spread, b.weight = max(mean, minLatency), spread, weight
	doubt := 1 + 1/math.Sqrt(max(weight, 1))
	b.slowMark = b.mean*(1+max(0.5, 2.7*math.Sqrt(spread)*doubt)) + jitter
	b.lesson.reset()
	b.timeouts = 0
}

// settledWeight is the number of samples that gives the mean to about 4%.
func (b *baseline) settledWeight() float64 { return clamp(600*b.spread, 64, 1024) }

func (r *route) enrol(s *Slot) {
	// Under a cap there is a queue by design, and only probes can see past it. A
	// route with no more than a guess learns how it compares with the others.
	s.inflation = 1
	if grp := r.group; grp.adaptive() && r.mean > 0 {
		if r.weight > 0 || grp.level.successes == 0 || grp.probe.phase != notProbing || len(grp.members) == 1 {
			return
		}
		s.inflation = grp.level.ratio()
	}
	size := clamp(r.weight, firstLesson, r.settledWeight())
	if r.mix.studying {
		size = mixLesson
	}
	if float64(r.lesson.size()) < size {
		s.lesson = r.lesson.add(s.start, 0)
	}
}

func (r *route) learn(s *Slot, latency float64, outcome admit.Outcome) {
	g := r.group.gate
	if outcome == admit.OutcomeOverloaded && r.mean == 0 {
		r.set(max(latency/4, jitter), priorSpread, 0)
	}
	lesson := s.lesson.remove(0)
	switch {
	case lesson == nil:
		return
	case outcome == admit.OutcomeSuccess:
		lesson.succeed(latency/s.inflation, 0)
	case outcome == admit.OutcomeAbandoned && latency > 0.1 && !s.overdue:
		lesson.drops++
		r.timeouts += latency
	}
	timeout := r.timeouts / float64(lesson.drops)
	// Callers with more patience may yet succeed.
	awaited := lesson.running > 0 && lesson.runningAges(g.now) < 8*timeout*float64(lesson.running)
	switch typical := lesson.latency / float64(lesson.successes); {
	case r.mix.studying:
		r.endStudy()
	case lesson.drops >= 6 && lesson.drops >= 3*lesson.successes && !awaited && (r.mean == 0 && lesson.successes == 0 || max(r.mean, 0.01) < timeout && timeout < 1.7*cmp.Or(r.mean, typical)):
		// Nearly all time out and the rest barely make it: the route has only ever been seen overloaded.
		r.set(timeout/4, priorSpread, 0)
	case lesson.successes == 0:
		if lesson.running == 0 && lesson.drops >= firstLesson {
			r.set(r.mean, r.spread, r.weight)
		}
	case r.weight < firstLesson/2 && lesson.running*4 <= lesson.size() && lesson.drops <= lesson.successes,
		lesson.running == 0 && float64(lesson.size()) >= min(r.weight/2, r.settledWeight()) && (lesson.drops <= lesson.successes || lesson.size() >= firstLesson):
		if r.weight >= firstLesson || !g.joinInsteadOfLearning(r, typical) {
			r.absorb(lesson, g.now, &g.usualSpread)
		}
	}
}

// absorb takes in a finished lesson. usual is the spread of the service's routes
// at large, which stands in for a route's own until it has shown it.
func (b *baseline) absorb(lesson *cohort, now float64, usual *float64) {
	const priorWeight = 16
	n := float64(lesson.successes + lesson.running)
	ages := 1.2 * lesson.runningAges(now) // stragglers have some way still to go
	mean := max((lesson.latency+ages)/n, minLatency)
	squares := (lesson.squares + ages*ages/max(float64(lesson.running), 1)) / (mean * mean)
	deviations := max(squares-n, 0)
	if b.weight == 0 {
		b.set(mean, (deviations+priorWeight**usual/2)/(n-1+priorWeight/2), n)
		return
	}
	spread := (deviations + b.weight*b.spread + priorWeight**usual) / (n - 1 + b.weight + priorWeight)
	change := math.Log(mean / b.mean)
	margin := 3 * math.Sqrt(max(spread, b.spread)*(1/n+1/b.weight))
	if b.weight < firstLesson/2 && n > 2*b.weight {
		margin = math.Inf(1) // the first one or two may have been anything
	}
	if change < margin {
		// The gap between two lessons shows the spread too, which lessons of one sample cannot.
		gap := (mean - b.mean) / ((mean + b.mean) / 2)
		deviations += gap * gap / (1/n + 1/b.weight)
		*usual = clamp(*usual+(deviations/n-*usual)*n/(n+64), 0.02, 4)
	}
	switch {
	case change < -margin && n >= firstLesson:
		b.set((n*mean+min(b.weight, n/4)*b.mean)/(n+min(b.weight, n/4)), spread, n)
	case change < margin && b.weight < b.settledWeight():
		b.set((n*mean+b.weight*b.mean)/(n+b.weight), spread, b.weight+n)
	case change < margin:
		b.set(b.mean, spread, b.weight)
	default:
		b.set(b.mean, b.spread, b.weight)
	}
}
