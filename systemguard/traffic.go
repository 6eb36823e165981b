package systemguard

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/headroom/headroom/admit"
)

const (
	// Old samples expire, or refusing everything would freeze the mean latency high.
	latencyWindow  = time.Second
	capacityWindow = 10 * time.Second
)

// traffic counts and times the requests that passed the ceilings. A hold's
// token is the request's start, in nanoseconds from epoch.
type traffic struct {
	epoch       time.Time
	inFlight    atomic.Int64
	completions atomic.Int64
	latencySum  atomic.Int64
}

func (t *traffic) enter(admission *admit.Admission, limit int64) bool {
	for {
		inFlight := t.inFlight.Load()
		if inFlight >= limit {
			return false
		}
		if t.inFlight.CompareAndSwap(inFlight, inFlight+1) {
			// A delay that a quota imposes is not the service's latency.
			admission.Hold(t, int64(time.Since(t.epoch)+admission.Delay), 1)
			return true
		}
	}
}

func (t *traffic) Refund(_, _ int64) { t.inFlight.Add(-1) }

func (t *traffic) Release(start int64, outcome admit.Outcome) {
	t.inFlight.Add(-1)
	// Quick failures would pass for high throughput and low latency.
	if outcome == admit.OutcomeSuccess || outcome == admit.OutcomeOverloaded {
		t.latencySum.Add(max(int64(time.Since(t.epoch))-start, 0))
		t.completions.Add(1)
	}
}

// trafficSummary is what the ceilings need of recent traffic. A field is 0 if nothing completed in its window.
type trafficSummary struct {
	latency time.Duration
	// capacity is peak completions a second times the lowest latency.
	capacity int64
}

// trafficHistory keeps one bucket for each sample of the capacity window.
type trafficHistory struct {
	buckets [capacityWindow / samplePeriod]trafficBucket
	next    int
	last    time.Time
}

type trafficBucket struct {
	end                 time.Time
	elapsed, latencySum time.Duration
	completions         int64
}

func (h *trafficHistory) advance(t *traffic, now time.Time) trafficSummary {
	h.buckets[h.next] = trafficBucket{
		end: now,
		// A late tick can be followed at once by the next, which must not read as a peak.
		elapsed:     max(now.Sub(h.last), samplePeriod),
		completions: t.completions.Swap(0),
		latencySum:  time.Duration(t.latencySum.Swap(0)),
	}
	h.next, h.last = (h.next+1)%len(h.buckets), now

	var recent trafficBucket
	peakRate, lowestLatency := 0.0, math.Inf(1)
	for _, bucket := range h.buckets {
		age := now.Sub(bucket.end)
		if bucket.completions == 0 || age >= capacityWindow {
			continue
		}
		peakRate = max(peakRate, float64(bucket.completions)/bucket.elapsed.Seconds())
		// The sum is 0 when the swaps above split a lone request's two additions.
		if bucket.latencySum > 0 {
			lowestLatency = min(lowestLatency, bucket.latencySum.Seconds()/float64(bucket.completions))
		}
		if age < latencyWindow {
			recent.completions += bucket.completions
			recent.latencySum += bucket.latencySum
		}
	}
	var summary trafficSummary
	if !math.IsInf(lowestLatency, 1) {
		summary.capacity = max(int64(math.Round(peakRate*lowestLatency)), 1)
	}
	if recent.completions > 0 {
		summary.latency = recent.latencySum / time.Duration(recent.completions)
	}
	return summary
}
