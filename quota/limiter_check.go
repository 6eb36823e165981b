package quota

import (
	"context"
	"sync"

	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/quota/internal/meter"
)

// Check takes the request's cost from the count of its key.
func (l *Limiter) Check(ctx context.Context, admission *admit.Admission) *admit.Refusal {
	if !l.covers(ctx, &admission.Request) {
		return nil
	}
	r, key, allowance := l.open(ctx, &admission.Request)
	units := l.units(ctx, &admission.Request)
	verdict := allowance.take(r.key, units, within(ctx, l.maxWait))
	if l.count(key, verdict.OK()); !verdict.OK() {
		r.recycle()
		return l.refuse(admission, l.refusal(allowance, verdict))
	}
	admission.Hold(r, verdict.Mark, units)
	if !l.shadow {
		admission.Delay = max(admission.Delay, verdict.Wait)
		if admission.Quota.Window == 0 || verdict.Remaining < admission.Quota.Remaining {
			admission.Quota = l.quota(allowance, verdict)
		}
	}
	return nil
}

// Charge is a check that takes the request's cost if it is there, and never
// refuses. With Peek, it makes one kind of request give way to another.
func (l *Limiter) Charge(ctx context.Context, admission *admit.Admission) *admit.Refusal {
	if !l.covers(ctx, &admission.Request) {
		return nil
	}
	r, _, allowance := l.open(ctx, &admission.Request)
	units := l.units(ctx, &admission.Request)
	if verdict := allowance.take(r.key, units, 0); verdict.OK() {
		admission.Hold(r, verdict.Mark, units)
	} else {
		r.recycle()
	}
	return nil
}

// Peek is a check that refuses the request if its cost is not there, and takes nothing.
func (l *Limiter) Peek(ctx context.Context, admission *admit.Admission) *admit.Refusal {
	if !l.covers(ctx, &admission.Request) {
		return nil
	}
	r, key, allowance := l.open(ctx, &admission.Request)
	defer r.recycle()
	verdict := allowance.peek(r.key, l.units(ctx, &admission.Request))
	if l.count(key, verdict.OK()); !verdict.OK() {
		return l.refuse(admission, l.refusal(allowance, verdict))
	}
	return nil
}

// open finds where a request is counted. The key is valid until the receipt is recycled.
func (l *Limiter) open(ctx context.Context, request *admit.Request) (r *receipt, key string, from *allowance) {
	r, _ = l.receipts.Get().(*receipt)
	key = l.key.borrow(ctx, request, &r.scratch)
	from, r.key = l.allowanceOf(key)
	r.counter = from.counter
	return r, key, from
}

func (l *Limiter) units(ctx context.Context, request *admit.Request) int64 {
	if l.cost == nil {
		return request.Units()
	}
	return max(l.cost(ctx, request), 1)
}

// receipt remembers where an admitted request's units came from, until it ends.
type receipt struct {
	pool    *sync.Pool
	counter meter.Counter
	key     string
	scratch scratch
}

func (r *receipt) Refund(mark, units int64) {
	r.counter.Refund(r.key, units, mark)
	r.recycle()
}

func (r *receipt) Release(int64, admit.Outcome) { r.recycle() }

func (r *receipt) recycle() {
	r.key = ""
	r.pool.Put(r)
}
