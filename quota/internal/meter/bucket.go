package meter

import "time"

// bucket is a token bucket, kept as what it lacks so that the zero value is full.
type bucket struct {
	at   int64
	debt float64
}

// drain holds a rate in both directions, to keep division off the request path.
type drain struct{ perNanosecond, interval float64 }

func newDrain(limit Limit) drain {
	return drain{float64(limit.Count) / float64(limit.Per), float64(limit.Per) / float64(limit.Count)}
}

func (d *drain) used(b *bucket, now int64) float64 {
	if debt := b.debt - float64(now-b.at)*d.perNanosecond; debt > 0 {
		return debt
	}
	return 0
}

// book adds units to the debt and returns the time at which all of it is paid.
func (d *drain) book(b *bucket, now int64, debt float64) (paidAt int64) {
	b.at, b.debt = now, debt
	return now + int64(Span(debt*d.interval))
}

type tokenBucket struct {
	drain
	burst float64
}

func (l *tokenBucket) take(b *bucket, now, units int64, maxWait time.Duration) Verdict {
	debt := l.used(b, now)
	var wait time.Duration
	if short := debt + float64(units) - l.burst; short > slack {
		if wait = Span(short * l.interval); wait > maxWait {
			return Verdict{Wait: wait - maxWait, Remaining: max(int64(l.burst-debt+slack), 0), Reset: wait}
		}
	}
	debt += float64(units)
	remaining := max(int64(l.burst-debt+slack), 0)
	return Verdict{
		Wait: wait, Remaining: remaining, Mark: l.book(b, now, debt),
		Reset: Span((debt + float64(remaining+1) - l.burst) * l.interval),
	}
}

// refund leaves out what the bucket would have spilled had the units never been taken.
func (l *tokenBucket) refund(b *bucket, now, units, paidAt int64) {
	if paidAt > now {
		credit := min(float64(units), float64(paidAt-now)*l.perNanosecond)
		l.book(b, now, max(l.used(b, now)-credit, 0))
	}
}

// pacing starts work only when all earlier work is paid for.
type pacing struct{ drain }

func (l *pacing) take(b *bucket, now, units int64, maxWait time.Duration) Verdict {
	return l.charge(b, now, float64(units), maxWait)
}

func (l *pacing) refund(b *bucket, now, units, paidAt int64) {
	l.credit(b, now, float64(units), paidAt)
}

func (l *pacing) charge(b *bucket, now int64, cost float64, maxWait time.Duration) Verdict {
	debt := l.used(b, now)
	wait := Span(debt * l.interval)
	if wait > maxWait {
		return Verdict{Wait: wait - maxWait, Reset: wait}
	}
	paidAt := l.book(b, now, debt+cost)
	return Verdict{Wait: wait, Reset: time.Duration(paidAt - now), Mark: paidAt}
}

// credit frees only the last turn. Moving the queue up for an earlier one would
// give the next request the same start as one that already waits.
func (l *pacing) credit(b *bucket, now int64, cost float64, paidAt int64) {
	debt := l.used(b, now)
	if later := debt - float64(paidAt-now)*l.perNanosecond; later < 0.5 {
		l.book(b, now, max(debt-cost, 0))
	}
}
