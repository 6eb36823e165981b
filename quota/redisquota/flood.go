package redisquota

import (
	"time"

	"github.com/headroom/headroom/quota/internal/meter"
)

const (
	// floodRefusals in a row make a flood.
	floodRefusals = 8
	// longestEcho bounds how long a refund by another instance can go unseen.
	longestEcho = 100 * time.Millisecond
)

// flood keeps a key that is far over an exact limit from costing Redis a
// decision for each request. A refusal says when units could first pass, so
// until then the instance can repeat it.
type flood struct {
	refusals int
	// The last refusal was of units that could wait maxWait, asked for at askedAt.
	last           meter.Verdict
	units, askedAt int64
	maxWait        time.Duration
}

func (f *flood) note(o *operation, askedAt int64) {
	if o.reply.OK() {
		*f = flood{}
		return
	}
	*f = flood{refusals: f.refusals + 1, last: o.reply.Verdict, units: o.need, askedAt: askedAt, maxWait: o.maxWait}
}

// echo repeats the last refusal, if it still holds for this request.
func (f *flood) echo(now, units int64, maxWait time.Duration) (_ meter.Verdict, holds bool) {
	age := time.Duration(max(now-f.askedAt, 0))
	if f.refusals < floodRefusals || units != f.units || maxWait > f.maxWait || age >= min(f.last.Wait, longestEcho) {
		return meter.Verdict{}, false
	}
	return meter.Verdict{Wait: f.last.Wait - age, Remaining: f.last.Remaining, Reset: max(f.last.Reset-age, 0)}, true
}
