package client

import (
	"math"
	"time"

	"github.com/headroom/headroom/adaptive"
	"github.com/headroom/headroom/bbr"
)

// callersLaw is the server's law with a shorter queue: 1.4 times the baseline
// for four slots, where a server allows 1.7.
//
// Along a chain of services every gate sees the same latency. Under one law the
// inner gates would stay on the edge of engaging, and their probes, out of step,
// would leave the bottleneck idle a tenth of the time. With the first caller's
// cap a little lower, they stay out of it.
type callersLaw struct{ adaptive.Algorithm }

func newCallersLaw() adaptive.Algorithm { return callersLaw{bbr.New()} }

func (l callersLaw) Update(sample adaptive.Sample) adaptive.Change {
	needed := sample.Throughput * sample.Baseline.Seconds()
	// One of many callers, with a slot or less, needs all its queue to use its share.
	share := min(max((needed-1)/1.5, 0), 1)
	sample.Jitter -= time.Duration(share * 0.6 / math.Sqrt(1+needed) * float64(sample.Baseline))
	return l.Algorithm.Update(sample)
}
