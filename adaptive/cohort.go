package adaptive

import (
	"math"

	"github.com/headroom/headroom/admit"
)

// cohort measures a run of consecutive admissions.
type cohort struct {
	edition uint32
	// closed says that it takes no more members.
	closed                                    bool
	running, successes, drops, ignored        int
	lateIgnored                               int
	latency, baseline, squares, excessSquares float64 // sums over successes
	runningStarts, runningBaseline            float64
	opened, openedArea                        float64
	// lopsided says that a few members take most of the time, so the last tenth cannot be guessed.
	lopsided bool
	// inFlight is the group's mean concurrency while the cohort was open.
	inFlight float64
}

// tag is a request's place in a cohort. It lapses when the cohort is reset.
type tag struct {
	cohort  *cohort
	edition uint32
	start   float64
}

func (t tag) live() bool { return t.cohort != nil && t.cohort.edition == t.edition }

func (c *cohort) reset() { *c = cohort{edition: c.edition + 1} }

// size counts the members that have given a result or may yet.
func (c *cohort) size() int { return c.running + c.successes + c.drops }

// seen also counts the members that gave no result, so that a cohort of errors closes too.
func (c *cohort) seen() int { return c.size() + c.lateIgnored + c.ignored/4 }

func (c *cohort) add(now, baseline float64) tag {
	c.running++
	c.runningStarts += now
	c.runningBaseline += baseline
	return tag{c, c.edition, now}
}

// remove takes a member out and returns its cohort, or nil if the tag had lapsed.
func (t *tag) remove(baseline float64) *cohort {
	if !t.live() {
		return nil
	}
	c := t.cohort
	t.cohort = nil
	c.running--
	c.runningStarts -= t.start
	c.runningBaseline -= baseline
	return c
}

func (c *cohort) succeed(latency, baseline float64) {
	c.successes++
	c.latency += latency
	c.squares += latency * latency
	c.baseline += baseline
	c.excessSquares += (latency - baseline) * (latency - baseline)
}

// complete reports whether enough has finished to judge, without waiting for the tail.
func (c *cohort) complete() bool {
	if c.lopsided && c.running*50 > c.size() {
		return false
	}
	return c.closed && c.running*10 <= c.size() && (c.running == 0 || c.runningBaseline*4 <= c.baseline+c.runningBaseline)
}

func (c *cohort) runningAges(now float64) float64 {
	return max(float64(c.running)*now-c.runningStarts, 0)
}

// reading is what a cohort showed.
type reading struct {
	successes, drops  int
	latency, baseline float64 // means
	inFlight          float64
	// scatter is the standard error of latency, as a share of baseline.
	scatter float64
}

func (r reading) ratio() float64 { return r.latency / r.baseline }

func (r reading) throughput() float64 { return r.inFlight / r.latency }

// merge pools two readings, the older counting for at most memory samples.
func (r reading) merge(newer reading, memory int) reading {
	if r.successes == 0 {
		return newer
	}
	n := min(r.successes, memory)
	weight := float64(newer.successes) / float64(n+newer.successes)
	return reading{
		successes: n + newer.successes, drops: r.drops + newer.drops,
		latency: blend(r.latency, newer.latency, weight), baseline: blend(r.baseline, newer.baseline, weight),
		inFlight: blend(r.inFlight, newer.inFlight, weight), scatter: math.Hypot((1-weight)*r.scatter, weight*newer.scatter),
	}
}

func (c *cohort) read(now float64) reading {
	result := reading{successes: c.successes, drops: c.drops, inFlight: c.inFlight}
	if c.successes == 0 {
		return result
	}
	n, done := float64(c.successes+c.running), float64(c.successes)
	excess := (c.latency - c.baseline) / done
	variance := max(c.excessSquares/done-excess*excess, 0)
	// Stragglers have about one deviation still to go, and are no faster than the rest.
	stragglers := max(c.runningAges(now)+float64(c.running)*math.Sqrt(variance), c.runningBaseline*c.latency/c.baseline)
	result.latency = max((c.latency+stragglers)/n, minLatency)
	result.baseline = (c.baseline + c.runningBaseline) / n
	// Baselines that are far off add to the variance of the excess; then the latencies alone say more.
	variance = clamp(c.squares/done-c.latency*c.latency/(done*done), 0, variance)
	result.scatter = math.Sqrt(variance/max(done-1, 1)) / result.baseline
	return result
}

func (s *Slot) leaveCohort(latency float64, outcome admit.Outcome) {
	switch c := s.cohort.remove(s.assumed); {
	case c == nil:
	case outcome == admit.OutcomeSuccess:
		c.succeed(latency, s.assumed)
		s.route.standing.measured(c, latency)
	case outcome == admit.OutcomeOverloaded:
		c.drops++
	case s.overdue:
		c.lateIgnored++
	default:
		c.ignored++
	}
}

// leaveMeasurements is for a request that will not end in time to be counted.
func (s *Slot) leaveMeasurements() {
	s.leaveDip(0)
	s.lesson.remove(0)
	s.cohort.remove(s.assumed)
}
