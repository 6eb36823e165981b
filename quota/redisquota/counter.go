package redisquota

import (
	"fmt"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/headroom/headroom/quota/internal/meter"
)

// counter is one limit counted in Redis.
type counter struct {
	store     *Store
	limit     meter.Limit
	onFailure meter.Failure
	// terms is nil in exact mode.
	terms *leaseTerms
	// echoes says that a flood of one key may be refused without asking Redis.
	echoes bool
	// keyStart begins every key of the limit, and identity is hashed into each.
	keyStart, identity string
	clock              meter.Clock
	records            meter.Table[*record]
	tap                atomic.Pointer[tap]
	// recordLife is how long, in nanoseconds, what was learnt of an idle key is believed.
	recordLife int64
	// usualShare is the bits of the mean share of recent keys, or 0 if Redis never answered.
	usualShare atomic.Uint64
}

// Counter is called by package quota for each rate that has this store.
func (s *Store) Counter(spec meter.Spec) meter.Counter {
	limit, terms := spec.Limit, newLeaseTerms(spec)
	c := &counter{
		store: s, limit: limit, onFailure: spec.OnFailure, terms: terms, clock: meter.NewClock(),
		echoes:     terms == nil && spec.Sharing == meter.Auto,
		recordLife: int64(10 * max(demandMemory(&limit), limit.Per)),
		keyStart:   s.Key("limit:" + url.QueryEscape(spec.Name) + ":{"),
		identity: fmt.Sprintf("%v %d %d %d %t %d %g\n",
			limit.Algorithm, limit.Count, limit.Per, limit.Burst, limit.Paced, limit.WarmUp, limit.ColdFactor),
	}
	c.records = meter.NewTable(min(spec.MaxKeys, maxRecords), c.worth)
	return c
}

func (c *counter) Take(key string, units int64, maxWait time.Duration) meter.Verdict {
	now := c.clock.Now()
	if units == 1 {
		if verdict, drawn := c.tap.Load().draw(key, now); drawn {
			return verdict
		}
	}
	r := c.lock(key, now)
	defer r.mu.Unlock()
	r.asked += units
	leased := c.leases(units)
	if leased {
		if verdict, decided := c.spend(r, now, units); decided {
			c.openTap(r, key, now)
			return verdict
		}
	}
	if verdict, holds := r.flood.echo(now, units, maxWait); holds {
		return verdict
	}
	if c.store.down() {
		verdict := c.decideAlone(r, now, units, maxWait)
		r.share.owe(verdict, units)
		return verdict
	}
	if r.share.owed > 0 {
		c.repay(r, now)
	}
	if verdict, answered := c.ask(r, now, units, maxWait, leased); answered {
		return verdict
	}
	// The script may have run, so this request is not owed.
	return c.decideAlone(r, c.clock.Now(), units, maxWait)
}

// leases reports whether a request of this cost is served from leases.
func (c *counter) leases(units int64) bool { return c.terms != nil && units <= c.terms.largestCost }

// ask has Redis decide, and takes a lease with the same operation if one is due. It unlocks the record meanwhile.
func (c *counter) ask(r *record, now, units int64, maxWait time.Duration, leased bool) (_ meter.Verdict, answered bool) {
	o := c.newOperation(r, units)
	o.maxWait = maxWait
	renews := leased && !r.lease.renewing
	if renews {
		r.lease.request(c.terms, o, now)
	}
	r.mu.Unlock()
	answered = c.store.queue.do(o)
	r.mu.Lock()
	c.settle(r, o, now, answered, renews)
	if answered && c.echoes {
		r.flood.note(o, now)
	}
	if answered && leased && !o.reply.OK() {
		// A lease that arrived meanwhile may be what emptied the count.
		if verdict, decided := c.spend(r, c.clock.Now(), units); decided {
			return verdict, true
		}
	}
	return o.reply.Verdict, answered
}

func (c *counter) newOperation(r *record, units int64) *operation {
	o := &operation{limit: &c.limit, key: r.key, burst: float64(c.limit.Burst), need: units, want: units, asked: r.asked}
	if c.terms != nil {
		o.burst = max(o.burst-c.terms.heldBack, float64(units))
	}
	r.asked = 0
	return o
}

// settle takes in the end of an operation that began at askedAt.
func (c *counter) settle(r *record, o *operation, askedAt int64, answered, renews bool) {
	if renews {
		r.lease.renewing = false
	}
	if !answered {
		return
	}
	c.learn(r, o, askedAt)
	if renews {
		r.lease.receive(c.terms, o, askedAt)
	}
}

// Refund tells by the mark who granted the units: Redis if it is positive, and decideAlone if not.
func (c *counter) Refund(key string, units, mark int64) {
	now := c.clock.Now()
	r := c.lock(key, now)
	defer r.mu.Unlock()
	r.flood = flood{}
	switch {
	case mark < 0:
		r.share.refund(now, units, mark)
	case c.leases(units) && (r.lease.refund(units, mark) || !c.terms.windowed):
		// A bucket's tokens expire with their lease.
	case !c.store.down():
		c.store.queue.start(&operation{limit: &c.limit, key: r.key, burst: float64(c.limit.Burst), returned: units, mark: mark})
	}
}
