package meter

import "time"

// Local is a Counter in this process.
type Local interface {
	Counter
	// TakeAt is Take at a given time of a Clock.
	TakeAt(now int64, key string, units int64, maxWait time.Duration) Verdict
	// Peek is Take with no delay and its Refund in one step, so that no other call sees the units gone.
	Peek(key string, units int64) Verdict
}

// NewLocal returns a counter of up to maxKeys keys. The limit's count must be 1 or more.
func NewLocal(limit Limit, maxKeys int) Local { return lawOf(limit).local(maxKeys) }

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

func (m makerOf[S]) local(maxKeys int) Local {
	law := m.law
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
	if !verdict.OK() {
		entry.refusedUntil = now + int64(verdict.Wait+offenderMemory)
	}
	shard.Unlock()
	return verdict
}

func (c *local[S]) Peek(key string, units int64) Verdict {
	now := c.clock.Now()
	shard, hash := c.table.Lock(key)
	defer shard.Unlock()
	now = shard.Steady(now)
	entry := shard.Find(hash)
	if entry == nil {
		entry = shard.Add(hash, now)
	}
	verdict := c.law.take(&entry.state, now, units, 0)
	if verdict.OK() {
		c.law.refund(&entry.state, now, units, verdict.Mark)
	}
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
