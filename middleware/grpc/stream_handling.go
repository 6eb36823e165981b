package headroomgrpc

import (
	"sync/atomic"
	"time"
)

// A handler that takes longer than this was idling, not working. A first reply
// gets less, because waiting for an event before it is so common.
const (
	longestMessage    = 10 * time.Second
	longestFirstReply = time.Second
)

// handlingTime is how long a stream method usually takes to finish with a
// message. It is 0 for a method that has never been seen to, such as one that
// receives a subscription and then idles, and that method holds no slot.
type handlingTime struct{ mean atomic.Int64 }

// observe may lose a race with another stream; one sample does not matter.
func (h *handlingTime) observe(took, longest time.Duration) {
	mean := time.Duration(h.mean.Load())
	switch {
	case took > longest:
		mean = 0
	case mean == 0:
		mean = max(took, 1)
	default:
		mean += (took - mean) / 8
	}
	h.mean.Store(int64(mean))
}

// allowance is how long a message may hold its slot. It leaves room for the
// latency to rise far enough that the gate sees an overload.
func (h *handlingTime) allowance(longest time.Duration) time.Duration {
	mean := time.Duration(h.mean.Load())
	if mean == 0 {
		return 0
	}
	return min(8*mean+100*time.Millisecond, longest)
}
