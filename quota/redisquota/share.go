package redisquota

import (
	"math"
	"time"

	"github.com/headroom/headroom/quota/internal/meter"
)

const (
	smallestShare = 1e-4
	// usualKeys is about how many answers the usual share is the mean of.
	usualKeys = 64
	// retryWhileDown is the wait given when the real one depends on Redis coming back.
	retryWhileDown = time.Second
)

// share is this instance's part of the demand for one key, and the count that
// stands in for Redis while it is down.
type share struct {
	// demand is our own, faded as Redis fades the fleet's, as of learntAt.
	demand   float64
	learntAt int64
	part     float64
	// spent is how much of the burst, 0 to 1, the fleet had used.
	spent float64
	alone meter.Single
	// burst is the most that alone can admit at once.
	burst int64
	// owed is the units admitted by alone that Redis cannot have counted.
	owed int64
	// refused says that alone has refused, which makes the key the last to be forgotten.
	refused bool
}

func (c *counter) learn(r *record, o *operation, now int64) {
	s, asked := &r.share, float64(o.asked)
	now = max(now, s.learntAt)
	s.demand = s.demand*math.Exp(float64(s.learntAt-now)/float64(demandMemory(&c.limit))) + asked
	s.learntAt, s.alone, s.owed, s.refused = now, nil, 0, false
	s.spent = max(1-float64(o.reply.Remaining)/o.burst, 0)
	// We have just reported, and the others are on average half a report behind.
	s.part = min(max((s.demand-asked/2)/max(o.reply.demand-asked/2, smallestShare), smallestShare), 1)

	usual := s.part
	if bits := c.usualShare.Load(); bits != 0 {
		usual = math.Float64frombits(bits)
	}
	c.usualShare.Store(math.Float64bits(usual + (s.part-usual)/usualKeys))
}

// decideAlone applies the failure policy. Its marks are negative.
func (c *counter) decideAlone(r *record, now, units int64, maxWait time.Duration) meter.Verdict {
	s := &r.share
	r.asked = 0 // or Redis would later hear of it as if it were new
	switch c.onFailure {
	case meter.AllowAll:
		return meter.Verdict{Remaining: c.limit.Burst, Mark: -1}
	case meter.RefuseAll:
		return meter.Verdict{Wait: retryWhileDown, Reset: retryWhileDown}
	}
	if s.alone == nil {
		c.standIn(s, now, units)
	}
	if units > s.burst && !c.limit.Paced {
		return meter.Verdict{Wait: retryWhileDown, Reset: retryWhileDown}
	}
	verdict := s.alone.Take(now, units, maxWait)
	verdict.Mark, s.refused = -verdict.Mark, s.refused || !verdict.OK()
	return verdict
}

// repay charges Redis for what was admitted without it and still counts.
// Otherwise the fleet would get the outage's quota a second time.
func (c *counter) repay(r *record, now int64) {
	owed := min(r.share.owed, r.share.alone.Used(now))
	r.share.owed = 0
	c.store.queue.start(&operation{limit: &c.limit, key: r.key, burst: float64(c.limit.Burst), want: owed})
}

// standIn starts the local count where the shared one was last seen, so that an outage grants no new burst.
func (c *counter) standIn(s *share, now, units int64) {
	limit, part := c.limit, 1.0
	if now-s.learntAt < c.recordLife {
		limit.Algorithm, part = steady(&limit), s.part
	} else if bits := c.usualShare.Load(); bits != 0 {
		part, s.spent = math.Float64frombits(bits), 0
	}
	limit = scaled(limit, part, units)
	s.alone, s.burst = meter.NewSingle(limit), limit.Burst
	if limit.Paced {
		return
	}
	// A sliding count was most likely spent over its whole window, and must leave it likewise.
	steps, spent := int64(meter.Slices), int64(math.Round(s.spent*float64(limit.Burst)))
	if limit.Algorithm == meter.TokenBucket || limit.Algorithm == meter.FixedWindow {
		steps = 1
	}
	for left := steps; left > 0 && spent > 0; left-- {
		if step := spent / left; step > 0 {
			s.alone.Take(s.learntAt-(left-1)*(int64(limit.Per)/steps), step, 0)
			spent -= step
		}
	}
}

// scaled returns a part of a limit that can still admit units at once. Where
// rounding the count would change the rate by much, the period makes up for it.
func scaled(limit meter.Limit, part float64, units int64) meter.Limit {
	exact := float64(limit.Count) * part
	limit.Count = max(int64(math.Round(exact)), units)
	limit.Burst = max(int64(math.Round(float64(limit.Burst)*part)), units)
	if stretch := float64(limit.Count) / exact; math.Abs(stretch-1) > 0.03 {
		limit.Per = min(meter.Span(float64(limit.Per)*stretch), meter.Forever/2)
	}
	return limit
}

func (s *share) owe(verdict meter.Verdict, units int64) {
	if verdict.OK() && s.alone != nil {
		s.owed += units
	}
}

func (s *share) refund(now, units, mark int64) {
	if s.alone != nil {
		s.alone.Refund(now, units, -mark)
		s.owed = max(s.owed-units, 0)
	}
}
