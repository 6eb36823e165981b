// Package bbr is Headroom's default law. It sets the cap from throughput and
// unqueued latency, as TCP BBR sets its window.
//
// By Little's law, throughput x baseline is the concurrency that the present
// throughput needs with no queue: 400/s x 20 ms = 8. The cap is that times a
// gain, so a short queue keeps the bottleneck busy. At saturation throughput
// stops rising and the cap holds still. While latency stays at its baseline,
// the cap doubles each round.
//
// The gain falls from 2.1 for one slot or less to 1.4 for many, because a small
// pool needs a relatively longer queue to stay busy. It has no constant term,
// so fifty instances on one database queue no longer than one does; and as an
// instance with a small share has the larger gain, shares even out.
package bbr

import (
	"math"

	"github.com/headroom/headroom/adaptive"
)

type law struct{}

// New returns the law for one cap.
func New() adaptive.Algorithm { return law{} }

func (law) Update(s adaptive.Sample) adaptive.Change {
	dropped := float64(s.Drops) / float64(s.Drops+s.Successes)
	if s.Latency < s.Baseline*3/2 && (dropped > 0.4 || dropped > 0.1 && s.InFlight < 0.9*s.Limit) {
		// The bottleneck has no queue and turns the excess away, so flat latency is not room.
		// A few drops under a full cap are not its excess, and must not wear the cap down.
		return adaptive.Change{Limit: s.Limit * (1 - 0.5*dropped), Reason: "drops"}
	}
	if s.Drops > s.Successes {
		return adaptive.Change{Limit: s.Limit / 2, Reason: "drops"}
	}
	baseline, latency := s.Baseline.Seconds(), s.Latency.Seconds()
	needed := s.Throughput * baseline
	allowed := baseline*(1.35+0.75/math.Sqrt(1+needed)) + s.Jitter.Seconds()
	limit := s.Throughput * allowed
	if math.Abs(limit/s.Limit-1) < 0.25 {
		limit = s.Limit + (limit-s.Limit)/2 // this close, much of the difference is noise
	}
	if latency > allowed {
		return adaptive.Change{Limit: min(limit, s.Limit), Reason: "queueing"}
	}
	if latency < 1.1*baseline || s.StartingUp {
		limit = max(limit, 2*s.InFlight)
	}
	// A cap that demand left unfilled says nothing against itself.
	return adaptive.Change{Limit: max(limit, s.Limit), Reason: "room"}
}
