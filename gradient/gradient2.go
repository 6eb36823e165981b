// Package gradient has the two laws of Netflix's concurrency-limits, Gradient2
// and Vegas, for Headroom's gate.
//
// The originals estimate unqueued latency themselves, by a long mean or a
// minimum, and drift under a long overload. Here both read the gate's probed
// baseline instead. They move the cap in smaller steps than package bbr, and
// their allowance of a few queued requests for each instance suits a fleet on
// one small pool less well.
package gradient

import (
	"math"

	"github.com/headroom/headroom/adaptive"
)

type gradient2 struct{}

// NewGradient2 returns the Gradient2 law for one cap:
//
//	gradient = clamp(1.5 x baseline / latency, 0.5, 1)
//	cap      = 0.8 x cap + 0.2 x (gradient x cap + allowance)
//
// The allowance is the square root of the cap, 4 at most. At a cap of 100 and
// three times the baseline, the next cap is 90.8.
func NewGradient2() adaptive.Algorithm { return gradient2{} }

func (gradient2) Update(s adaptive.Sample) adaptive.Change {
	const tolerance, smoothing = 1.5, 0.2
	gradient := min(max(tolerance*float64(s.Baseline+s.Jitter)/float64(s.Latency), 0.5), 1)
	if s.Drops > s.Successes {
		gradient = 0.5
	}
	if gradient == 1 && idle(s) {
		return adaptive.Change{Limit: s.Limit, Reason: "room"}
	}
	aim := gradient*s.Limit + min(math.Sqrt(s.Limit), 4)
	return move(s, s.Limit+smoothing*(aim-s.Limit))
}

// idle reports a cap that is too little used for latency to say that it could be higher.
func idle(s adaptive.Sample) bool { return s.InFlight < s.Limit/2 }

func move(s adaptive.Sample, limit float64) adaptive.Change {
	switch {
	case limit >= s.Limit:
		return adaptive.Change{Limit: limit, Reason: "room"}
	case s.Drops > 0:
		return adaptive.Change{Limit: limit, Reason: "drops"}
	}
	return adaptive.Change{Limit: limit, Reason: "queueing"}
}
