package systemguard

import (
	"time"

	"github.com/headroom/headroom/admit"
)

const (
	// The default ceiling lies halfway from the resting level to the limit,
	// and a resting level below this counts as this.
	lowestRestingLevel = 0.8
	// restingPeriod is the least time that memory must stay up to count as resting, and half the most.
	restingPeriod = 15 * time.Second
	// growthPeriod is the least time over which growth is measured, and half the most.
	growthPeriod = 2 * time.Second
	// mostLead bounds how far ahead of itself growing memory is judged.
	mostLead = 0.15
	// A forced collection is followed by this many times its duration without one.
	collectionRest = 10
)

// memoryPressure is how near memory is to its limit, in shares of it. The zero value refuses nothing.
//
// While memory is steady, refusals go by retained, so garbage causes none. What
// lies between retained and atMost is in doubt until the next collection, which
// the monitor forces when the doubt could hide a threshold. A surge can reach
// the limit before that collection ends, so proven growth is expected to go on.
type memoryPressure struct {
	contained bool
	// retained is what is sure to stay: the heap found alive, and all that is not heap or cache.
	retained float64
	// atMost adds the objects that no collection has judged yet.
	atMost float64
	// growth is how far retained has risen in the last few seconds.
	growth float64
	// resting is the lowest that retained has been of late.
	resting float64
	// ceiling is where normal requests are refused, or 0 for nowhere.
	ceiling float64
	urgent  bool
}

// setCeiling applies Ceilings.Memory.
//
// By default the ceiling keeps above the resting level. Memory that refusing
// does not lower, such as a cache or a leak, is not held by requests; a fixed
// ceiling would turn it into an outage that no restart ever ends.
func (p *memoryPressure) setCeiling(configured float64) {
	p.ceiling = configured
	if configured == 0 && p.contained {
		p.ceiling = (1 + max(p.resting, lowestRestingLevel)) / 2
	}
	if p.ceiling >= 1 {
		p.ceiling = 0
	}
}

func (p *memoryPressure) threshold(priority admit.Priority) float64 {
	switch halfRoom := (1 - p.ceiling) / 2; priority {
	case admit.Sheddable:
		return p.ceiling - min(halfRoom, 0.05*p.ceiling)
	case admit.Critical:
		return p.ceiling + halfRoom
	default:
		return p.ceiling
	}
}

func (p *memoryPressure) refuses(priority admit.Priority) bool {
	return p.ceiling > 0 && p.expected() >= p.threshold(priority)
}

// expected is retained, plus as many of the new objects as the growth makes likely to be alive, plus the lead.
func (p *memoryPressure) expected() float64 {
	return min(p.retained+p.growth, p.atMost) + p.lead()
}

// lead is for the requests that are admitted and have yet to allocate.
func (p *memoryPressure) lead() float64 { return min(p.growth/4, mostLead) }

// inDoubt reports whether a collection could change who is refused. That is so
// all the while anyone is refused: with no traffic, nothing else would collect.
// The lead counts twice so that the doubt is settled before it refuses anyone.
func (p *memoryPressure) inDoubt() bool {
	return p.ceiling > 0 && p.atMost+2*p.lead() >= p.threshold(admit.Sheddable)
}

// collector limits how often collections are forced. Only the sampling goroutine uses it.
type collector struct {
	began, restUntil time.Time
}

// begin reports whether to collect now. A rest is cut short once new objects
// have taken half of the room that was left, because the limit will not wait.
func (c *collector) begin(pressure memoryPressure, now time.Time) bool {
	filling := pressure.atMost-pressure.retained >= max((1-pressure.retained)/2, 0.01)
	if !c.began.IsZero() || now.Before(c.restUntil) && !filling {
		return false
	}
	c.began = now
	return true
}

func (c *collector) end(now time.Time) {
	c.restUntil = now.Add(max(collectionRest*now.Sub(c.began), samplePeriod))
	c.began = time.Time{}
}

// recentLow is the lowest value of this period and the one before.
type recentLow struct {
	previous, current float64
	began             time.Time
}

func (r *recentLow) add(value float64, now time.Time, period time.Duration) float64 {
	if r.began.IsZero() {
		*r = recentLow{value, value, now}
	} else if now.Sub(r.began) >= period {
		*r = recentLow{r.current, value, now}
	}
	r.current = min(r.current, value)
	return min(r.previous, r.current)
}
