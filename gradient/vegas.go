package gradient

import (
	"math"

	"github.com/headroom/headroom/adaptive"
)

type vegas struct{}

// NewVegas returns the Vegas law for one cap. It estimates the requests in the
// queue as cap x (1 - baseline / latency). With a step of log10(cap), 1 at
// least, it adds six steps while under one step is queued, adds one while under
// three are, and takes one away above six or after a drop. At a cap of 100 and
// 1.25 times the baseline, 20 are queued and the next cap is 98.
func NewVegas() adaptive.Algorithm { return vegas{} }

func (vegas) Update(s adaptive.Sample) adaptive.Change {
	step := max(math.Log10(s.Limit), 1)
	queued := s.Limit * (1 - float64(s.Baseline+s.Jitter)/float64(s.Latency))
	switch {
	case s.Drops > 0 || queued > 6*step:
		return move(s, max(s.Limit-step, s.Limit/2))
	case idle(s):
	case queued <= step:
		return move(s, s.Limit+6*step)
	case queued < 3*step:
		return move(s, s.Limit+step)
	}
	return move(s, s.Limit)
}
