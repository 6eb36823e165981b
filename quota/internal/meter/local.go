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

// Local is a Counter in this process.
type Local interface {
	Counter
	// TakeAt is Take at a given time of a Clock.
	TakeAt(now int64, key string, units int64, maxWait time.Duration) Verdict
}

// NewLocal returns a counter of up to maxKeys keys. The limit's count must be 1 or more.
func NewLocal(limit Limit, maxKeys int) Local {
	count, per := limit.Count, int64(limit.Per)
	switch limit.Algorithm {
	case FixedWindow:
		return newLocal(&fixedWindow{aligned{count, per}}, maxKeys)
	case SlidingLog:
		return newLocal(&slidingLog{count, per}, maxKeys)
	case SlidingWindow:
		return newLocal(&slidingWindow{count, per / Slices}, maxKeys)
	case WeightedWindow:
		return newLocal(&weightedWindow{aligned{count, per}}, maxKeys)
	case Pacing:
		return newLocal(&pacing{newDrain(limit)}, maxKeys)
	case WarmUp:
		warmer := warmer{float64(limit.WarmUp), limit.ColdFactor}
		if limit.Paced {
			return newLocal(&warmPacing{warmer, pacing{newDrain(limit)}}, maxKeys)
		}
		return newLocal(&warmWindow{warmer, slidingWindow{count, per / Slices}}, maxKeys)
	default:
		return newLocal(&tokenBucket{newDrain(limit), float64(limit.Burst)}, maxKeys)
	}
}

type local[S any] struct {
	clock Clock
	law   law[S]
	table Table[tracked[S]]
}

type tracked[S any] struct {
	state S
	// refusedUntil is when the key, once refused, stops counting as an offender.
	refusedUntil int64
}

const (
	// offenderWorth puts a refused key above any that is merely busy.
	offenderWorth = 1 << 40
	// offenderMemory is how long a key stays an offender after it could pass again.
	offenderMemory = 10 * time.Second
)

func newLocal[S any](law law[S], maxKeys int) *local[S] {
	return &local[S]{NewClock(), law, NewTable(maxKeys, func(key *tracked[S], now int64) float64 {
		used := law.used(&key.state, now)
		if used > 0 && now < key.refusedUntil {
			used += offenderWorth
		}
		return used
	})}
}

func (c *local[S]) Take(key string, units int64, maxWait time.Duration) Verdict {
	return c.TakeAt(c.clock.Now(), key, units, maxWait)
}

func (c *local[S]) TakeAt(now int64, key string, units int64, maxWait time.Duration) Verdict {
	shard, hash := c.table.Lock(key)
	now = shard.Steady(now)
	entry := shard.Find(hash)
	if entry == nil {
		entry = shard.Add(hash, now)
	}
	verdict := c.law.take(&entry.state, now, units, maxWait)
	if !verdict.OK {
		entry.refusedUntil = now + int64(verdict.Wait+offenderMemory)
	}
	shard.Unlock()
	return verdict
}

func (c *local[S]) Refund(key string, units, mark int64) {
	now := c.clock.Now()
	shard, hash := c.table.Lock(key)
	defer shard.Unlock()
	if entry := shard.Find(hash); entry != nil {
		c.law.refund(&entry.state, shard.Steady(now), units, mark)
	}
}
