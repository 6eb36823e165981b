package redisquota

import (
	_ "embed"
	"encoding/binary"
	"math"
	"time"

	"github.com/headroom/headroom/quota/internal/meter"
)

//go:embed decide.lua
var decideSource string

// The sizes of what decide.lua reads and writes for each operation.
const (
	numberSize    = 8
	operationSize = 1 + 12*numberSize
	replySize     = 7 * numberSize
)

// operation is one step on one key's count: give some units back, then take
// at least need and at most want, or none.
type operation struct {
	limit *meter.Limit
	key   string
	// burst stands in for the limit's, of which leasing holds some back.
	burst      float64
	need, want int64
	maxWait    time.Duration
	// asked is the demand seen since the last operation, from which shares are learnt.
	asked int64
	// returned units were taken under mark.
	returned, mark int64

	// done, if set, is called when the operation ends. Nobody waits for such an operation.
	done  func(ok bool)
	reply reply
}

type reply struct {
	meter.Verdict
	granted int64
	// valid is how long granted units may be spent, or 0 if the algorithm sets no bound.
	valid time.Duration
	// demand is the fleet's recent demand for the key.
	demand float64
}

// demandMemory is the time in which past demand fades by a factor of e.
func demandMemory(limit *meter.Limit) time.Duration {
	return min(max(limit.Per, 2*time.Second), time.Minute)
}

// steady returns the algorithm that a limit has once it is warm. It also picks the script's branch.
func steady(limit *meter.Limit) meter.Algorithm {
	switch {
	case limit.Paced:
		return meter.Pacing
	case limit.Algorithm == meter.WarmUp:
		return meter.SlidingWindow
	}
	return limit.Algorithm
}

func (o *operation) appendTo(packed []byte) []byte {
	limit := o.limit
	packed = append(packed, byte(steady(limit)))
	for _, number := range [...]float64{
		float64(limit.Count), micros(limit.Per), o.burst, micros(limit.WarmUp), limit.ColdFactor, micros(demandMemory(limit)),
		float64(o.need), float64(o.want), micros(o.maxWait), float64(o.asked), float64(o.returned), float64(o.mark),
	} {
		packed = appendNumber(packed, number)
	}
	return packed
}

func appendNumber(packed []byte, number float64) []byte {
	return binary.LittleEndian.AppendUint64(packed, math.Float64bits(number))
}

func (o *operation) readReply(packed []byte) {
	number := func(i int) float64 { return math.Float64frombits(binary.LittleEndian.Uint64(packed[i*numberSize:])) }
	duration := func(i int) time.Duration { return meter.Span(number(i) * float64(time.Microsecond)) }
	o.reply = reply{
		Verdict: meter.Verdict{Wait: duration(1), Remaining: int64(number(2)), Reset: duration(3), Mark: int64(math.Ceil(number(4)))},
		granted: int64(number(0)), valid: duration(5), demand: number(6),
	}
}

func micros(duration time.Duration) float64 { return float64(duration) / float64(time.Microsecond) }
