package sentinel

import (
	"math"
	"time"

	"github.com/headroom/headroom/rules"
)

// The strategies of a breaker, which have the same codes in both dialects.
const (
	slowRatio = iota
	errorRatio
	errorCount
)

// anySlowCall stands for "above 0", which a rules file cannot say: one call in a million.
const anySlowCall = 1e-6

// javaDegrade opens above its threshold, where Go's breaker opens on reaching it.
func javaDegrade(r *rule) {
	r.require("count")
	r.ignore("limitApp", "slowRatioThreshold")
	count := r.number("count", 0)
	trip := rules.Trip{
		Window:   rules.Duration(r.period("statIntervalMs", time.Millisecond, 1000)),
		Buckets:  1,
		MinCalls: r.whole("minRequestAmount", 5),
		OpenFor:  rules.Duration(r.period("timeWindow", time.Second, 0)),
		Probes:   1,
	}
	switch grade := r.choice("grade", slowRatio, errorCount); {
	case grade == slowRatio:
		trip.SlowAbove, trip.Above = slowAbove(count), true
		trip.SlowRatio = rules.Percent(max(r.number("slowRatioThreshold", 1), anySlowCall))
		if r.has("passCount") && !r.has("slowRatioThreshold") {
			r.note("passCount suggests a Sentinel before 1.8, where count was a mean latency; it was read as 1.8 reads it, and opens when every call is slow")
		}
	case grade == errorRatio && count > 0:
		trip.ErrorRatio, trip.Above = rules.Percent(count), true
	default:
		trip.ErrorCount = int(count) + 1
	}
	r.ignore("passCount", "rtSlowRequestAmount", "cut")
	r.addBreaker(trip)
}

func goBreaker(r *rule) {
	threshold, probes := r.number("threshold", 0), max(r.whole("probeNum", 0), 1)
	trip := rules.Trip{
		Window:   rules.Duration(r.period("statIntervalMs", time.Millisecond, 0)),
		Buckets:  r.whole("statSlidingWindowBucketCount", 1),
		MinCalls: r.whole("minRequestAmount", 0),
		OpenFor:  rules.Duration(r.period("retryTimeoutMs", time.Millisecond, 0)),
		Probes:   probes,
	}
	if probes > 1 {
		trip.ProbeSuccesses = probes
	}
	if trip.Buckets == 0 || time.Duration(trip.Window).Milliseconds()%int64(trip.Buckets) != 0 {
		trip.Buckets = 1 // as Sentinel does with buckets that do not divide the window
	}
	switch slow := r.number("maxAllowedRtMs", 0); r.choice("strategy", slowRatio, errorCount) {
	case slowRatio:
		trip.SlowRatio, trip.SlowAbove = rules.Percent(threshold), slowAbove(slow)
	case errorRatio:
		trip.ErrorRatio = rules.Percent(threshold)
	case errorCount:
		threshold = math.Floor(threshold)
		trip.ErrorCount = int(threshold)
	}
	if threshold == 0 {
		r.fail("a threshold of 0 opens the breaker when nothing has failed, which has no equivalent; raise it")
	}
	r.addBreaker(trip)
}

// slowAbove is at least a millisecond, because Sentinel measures nothing shorter.
func slowAbove(milliseconds float64) rules.Duration {
	return rules.Duration(time.Duration(max(math.Round(milliseconds), 1)) * time.Millisecond)
}

func (r *rule) addBreaker(trip rules.Trip) {
	trip.MinCalls = max(trip.MinCalls, 1)
	breaker := rules.Breaker{Trip: trip}
	breaker.Name, breaker.Match = r.subject("breaker")
	if r.flag("regex", false) {
		breaker.Scope = rules.ScopeRoute
	}
	r.out.Breakers = append(r.out.Breakers, breaker)
}
