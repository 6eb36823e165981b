package sentinel

import (
	"math"
	"time"

	"github.com/headroom/headroom/rules"
)

// off is a Java system threshold that is not set.
const off = -1

func javaSystem(r *rule) {
	r.ignore("resource", "limitApp", "regex")
	if qps := r.signed("qps", off); qps >= 0 {
		r.limitAllRequests(math.Floor(qps))
	}
	if threads := r.signed("maxThread", off); threads >= 0 {
		// Sentinel refuses only once more than maxThread are already in flight.
		r.out.System.InFlight = int(threads) + 1
	}
	if latency := r.signed("avgRt", off); latency >= 0 {
		r.out.System.Latency = r.latencyCeiling(latency)
	}
	if load := r.signed("highestSystemLoad", off); load >= 0 {
		r.out.System.Load = r.ceiling("load", load, true)
	}
	if cpu := r.signed("highestCpuUsage", off); cpu >= 0 {
		r.out.System.CPU = rules.Percent(r.ceiling("CPU", cpu, false))
	}
}

func goSystem(r *rule) {
	const (
		load = iota
		latency
		inFlight
		rate
		cpu
	)
	r.require("triggerCount")
	trigger, bbr := r.number("triggerCount", 0), r.signed("strategy", 0) == 1
	switch r.choice("metricType", load, cpu) {
	case load:
		r.out.System.Load = r.ceiling("load", trigger, bbr)
	case latency:
		r.out.System.Latency = r.latencyCeiling(trigger)
	case inFlight:
		r.out.System.InFlight = int(r.ceiling("requests in flight", math.Ceil(trigger), true))
	case rate:
		r.limitAllRequests(math.Ceil(trigger))
	case cpu:
		r.out.System.CPU = rules.Percent(r.ceiling("CPU", trigger, bbr))
	}
}

// limitAllRequests is a limit and not system.rate, which is a bucket and would let twice as many into the first second.
func (r *rule) limitAllRequests(perSecond float64) {
	limit := rules.Limit{Name: "system-rate"}
	shaping{count: perSecond, per: time.Second}.apply(&limit)
	r.out.Limits = append(r.out.Limits, limit)
}

func (r *rule) latencyCeiling(milliseconds float64) rules.Duration {
	return rules.Duration(math.Ceil(r.ceiling("latency", milliseconds, true) * float64(time.Millisecond)))
}

// ceiling returns value, and reports what a rules file cannot say of it.
func (r *rule) ceiling(signal string, value float64, sameAbove bool) float64 {
	switch {
	case value == 0:
		r.differ("its ceiling of 0 on %s is left out, because 0 means no ceiling here; to refuse everything, write a limit with rate: 0/s", signal)
	case !sameAbove:
		r.differ("above its ceiling on %s Sentinel refuses everything; Headroom refuses only what is beyond the service's measured capacity", signal)
	}
	return value
}
