package redisquota

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/headroom/headroom/quota/internal/meter"
)

// lease is the units of one key that this instance holds.
type lease struct {
	// grants are oldest first.
	grants   []grant
	renewing bool
	// demand is the units asked for in about one renewal, as of demandAt.
	demand   float64
	demandAt int64
	renewAt  int64
	// latest is Redis's last answer to a renewal, which holds until endsAt.
	latest meter.Verdict
	endsAt int64
	// dryUntil is how long Redis is believed to have no more than latest.Remaining.
	dryUntil, resetAt int64
}

type grant struct{ left, expiresAt, mark int64 }

// spend decides a request from the lease, unless only Redis can say.
func (c *counter) spend(r *record, now, units int64) (_ meter.Verdict, decided bool) {
	c.closeTap(r)
	l := &r.lease
	held := l.held(now)
	if units > held && (now >= l.dryUntil || units <= l.latest.Remaining || c.store.down()) {
		return meter.Verdict{}, false
	}
	verdict := meter.Verdict{Remaining: l.latest.Remaining + held, Reset: time.Duration(max(l.resetAt-now, 0))}
	if units <= held {
		verdict.Mark = l.take(now, units)
		verdict.Remaining -= units
	} else {
		verdict.Wait = max(verdict.Reset, time.Duration(min(l.renewAt, l.endsAt)-now), time.Millisecond)
	}
	if now >= l.renewAt {
		c.renew(r, now)
	}
	return verdict, true
}

// renew asks for the next lease in the background, unless it would end before it is needed.
func (c *counter) renew(r *record, now int64) {
	if r.lease.renewing || c.store.down() || c.terms.windowed && r.lease.endsAt-now < int64(c.terms.renewal) {
		return
	}
	o := c.newOperation(r, 0)
	r.lease.request(c.terms, o, now)
	o.done = func(answered bool) {
		r.mu.Lock()
		defer r.mu.Unlock()
		c.settle(r, o, now, answered, true)
	}
	r.lease.renewing = c.store.queue.start(o)
}

func (l *lease) held(now int64) (units int64) {
	for _, g := range l.grants {
		if now < g.expiresAt {
			units += g.left
		}
	}
	return units
}

func (l *lease) take(now, units int64) (mark int64) {
	for i := 0; units > 0; i++ {
		if g := &l.grants[i]; now < g.expiresAt {
			taken := min(units, g.left)
			g.left, units, mark = g.left-taken, units-taken, g.mark
		}
	}
	return mark
}

func (l *lease) refund(units, mark int64) bool {
	i := slices.IndexFunc(l.grants, func(g grant) bool { return g.mark == mark })
	if i >= 0 {
		l.grants[i].left += units
	}
	return i >= 0
}

// request makes o return what has expired and ask for what demand calls for.
// Demand is a fading count, not a rate, so a short burst strands little.
func (l *lease) request(terms *leaseTerms, o *operation, now int64) {
	age := float64(max(now-l.demandAt, 1)) / float64(terms.renewal)
	l.demand, l.demandAt = l.demand*math.Exp(-age)-float64(o.asked)*math.Expm1(-age)/age, now
	cover := min(terms.cover, topUpCover)
	if now >= l.renewAt {
		// Jitter keeps one instance from always asking just after another has emptied the count.
		cover, l.renewAt = terms.cover, now+int64(float64(terms.renewal)*(0.75+rand.Float64()/2))
	}
	l.renewing = true
	o.want += max(min(int64(l.demand*cover), terms.most)-l.held(now), 0)
	l.grants = slices.DeleteFunc(l.grants, func(g grant) bool {
		expired := now >= g.expiresAt
		if expired && terms.windowed && (o.returned == 0 || o.mark == g.mark) {
			o.returned, o.mark = o.returned+g.left, g.mark
		}
		return expired || g.left == 0
	})
}

// receive times the lease from when it was asked for, so that it ends no later than Redis reckons.
func (l *lease) receive(terms *leaseTerms, o *operation, askedAt int64) {
	reply := &o.reply
	l.latest, l.resetAt = reply.Verdict, askedAt+int64(reply.Reset)
	l.endsAt, l.dryUntil = askedAt+int64(cmp.Or(reply.valid, terms.life)), 0
	if reply.granted < o.want {
		l.dryUntil = min(l.endsAt, askedAt+int64(terms.life))
	}
	if reply.granted > 0 {
		l.grants = append(l.grants, grant{reply.granted - o.need, l.endsAt, reply.Mark})
	}
}
