package meter

import "time"

// law is an algorithm over the state S of one key. The zero S is a key never
// seen. Time never goes back from one call to the next.
type law[S any] interface {
	take(state *S, now, units int64, maxWait time.Duration) Verdict
	refund(state *S, now, units, mark int64)
	// used is how much of the limit is spent. At 0 the state is as good as new.
	used(state *S, now int64) float64
}

// maker makes counters for a law, whatever its state.
type maker interface {
	local(maxKeys int) Local
	single() Single
}

type makerOf[S any] struct{ law law[S] }

func lawOf(limit Limit) maker {
	count, per := limit.Count, int64(limit.Per)
	switch limit.Algorithm {
	case FixedWindow:
		return makerOf[window]{&fixedWindow{aligned{count, per}}}
	case SlidingLog:
		return makerOf[history]{&slidingLog{count, per}}
	case SlidingWindow:
		return makerOf[ring]{&slidingWindow{count, per / Slices}}
	case WeightedWindow:
		return makerOf[window]{&weightedWindow{aligned{count, per}}}
	case Pacing:
		return makerOf[bucket]{&pacing{newDrain(limit)}}
	case WarmUp:
		warmer := warmer{float64(limit.WarmUp), limit.ColdFactor}
		if limit.Paced {
			return makerOf[warmingBucket]{&warmPacing{warmer, pacing{newDrain(limit)}}}
		}
		return makerOf[warmingRing]{&warmWindow{warmer, slidingWindow{count, per / Slices}}}
	default:
		return makerOf[bucket]{&tokenBucket{newDrain(limit), float64(limit.Burst)}}
	}
}

// Single counts one key for a caller that has its own lock and Clock.
type Single interface {
	Take(now, units int64, maxWait time.Duration) Verdict
	Refund(now, units, mark int64)
	// Used returns how many units of the limit are spent.
	Used(now int64) int64
}

// NewSingle returns a count at zero. The limit's count must be 1 or more.
func NewSingle(limit Limit) Single { return lawOf(limit).single() }

func (m makerOf[S]) single() Single { return &single[S]{law: m.law} }

type single[S any] struct {
	law    law[S]
	state  S
	latest int64
}

func (s *single[S]) Take(now, units int64, maxWait time.Duration) Verdict {
	s.latest = max(s.latest, now)
	return s.law.take(&s.state, s.latest, units, maxWait)
}

func (s *single[S]) Refund(now, units, mark int64) {
	s.latest = max(s.latest, now)
	s.law.refund(&s.state, s.latest, units, mark)
}

func (s *single[S]) Used(now int64) int64 {
	s.latest = max(s.latest, now)
	return int64(s.law.used(&s.state, s.latest) + slack)
}
