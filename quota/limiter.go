package quota

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/internal/pause"
	"github.com/headroom/headroom/quota/internal/meter"
)

// Limiter holds requests to a rate. It is safe for concurrent use.
//
// On a guard it is a Check. Alone, use Allow, which never delays; Take, which
// delays up to Config.MaxWait; or Wait, which delays as long as it must. Each
// key given to them has its own count; pass "" to have just one.
type Limiter struct {
	rule
	store     Store
	cost      func(context.Context, *admit.Request) int64
	maxWait   time.Duration
	base      *allowance
	except    map[string]*allowance
	shareRest bool
	receipts  sync.Pool
}

// New returns a limiter, or an error that names the field at fault.
func New(config Config) (*Limiter, error) { return (*Limiter)(nil).With(config) }

// With returns a limiter for config that carries on from l, which may be nil.
// Totals go on, and so does the count of each rate that is unchanged; a changed
// rate, algorithm or key starts afresh. l itself stays as it is and in use.
func (l *Limiter) With(config Config) (*Limiter, error) {
	next := &Limiter{
		rule: rule{
			name: config.Name, description: config.describe(), key: config.Key, when: config.When,
			shadow: config.Shadow, shared: config.Store != nil,
		},
		store: config.Store, cost: config.Cost, maxWait: config.maxWait(), shareRest: config.ShareRest,
	}
	next.receipts.New = func() any { return &receipt{pool: &next.receipts} }
	previous := &Limiter{}
	if l == nil {
		next.inherit(nil)
	} else if next.inherit(&l.rule) && l.store == config.Store {
		previous = l
	}
	if err := next.allot(&config, previous); err != nil {
		return nil, configError(config.Name, err)
	}
	return next, nil
}

func (l *Limiter) allot(config *Config, previous *Limiter) error {
	if err := config.validate(); err != nil {
		return err
	}
	exceptions, err := config.exceptions()
	if err != nil {
		return err
	}
	l.except = make(map[string]*allowance, len(exceptions))
	for key, spec := range exceptions {
		l.except[key] = newAllowance(spec, l.store, previous.except[key])
	}
	// A table of one key would put every key in one count.
	maxKeys := max(cmp.Or(config.MaxKeys, defaultMaxKeys), 2)
	l.base = newAllowance(config.spec(config.Rate, config.Burst, maxKeys), l.store, previous.base)
	return nil
}

// Allow takes one unit for key and reports whether it could do so without delay.
func (l *Limiter) Allow(key string) bool {
	allowance, countedAs := l.allowanceOf(key)
	verdict := allowance.take(countedAs, 1, 0)
	l.count(key, verdict.OK())
	return verdict.OK() || l.shadow
}

// Take takes units for key, after a delay of up to Config.MaxWait. Otherwise it
// takes none, and returns an *admit.Refusal or the context's error.
func (l *Limiter) Take(ctx context.Context, key string, units int64) error {
	return l.acquire(ctx, key, max(units, 1), false)
}

// Wait is Take with no bound on the delay but the context. It returns an
// *admit.Refusal as soon as it is clear that the units cannot be had in time.
func (l *Limiter) Wait(ctx context.Context, key string, units int64) error {
	return l.acquire(ctx, key, max(units, 1), true)
}

func (l *Limiter) acquire(ctx context.Context, key string, units int64, patient bool) error {
	allowance, countedAs := l.allowanceOf(key)
	maxWait := l.maxWait
	if patient && !l.shadow {
		maxWait = meter.Forever
	}
	for ctx.Err() == nil {
		patience := within(ctx, maxWait)
		verdict := allowance.take(countedAs, units, patience)
		if !verdict.OK() && patient && !l.shadow && verdict.Wait > 0 && verdict.Reset <= patience {
			pause.For(ctx, verdict.Wait)
			continue
		}
		l.count(key, verdict.OK())
		switch {
		case l.shadow:
			return nil
		case !verdict.OK():
			return l.refusal(allowance, verdict)
		case pause.For(ctx, verdict.Wait):
			return nil
		}
		allowance.counter.Refund(countedAs, units, verdict.Mark)
	}
	return ctx.Err()
}

func (l *Limiter) allowanceOf(key string) (_ *allowance, countedAs string) {
	if len(l.except) > 0 {
		if exception := l.except[key]; exception != nil {
			return exception, key
		}
	}
	if l.shareRest {
		return l.base, ""
	}
	return l.base, key
}

func (l *Limiter) quota(a *allowance, verdict meter.Verdict) admit.Quota {
	return admit.Quota{
		Rule: l.name, Limit: a.spec.Limit.Count, Window: a.spec.Limit.Per,
		Remaining: verdict.Remaining, Reset: verdict.Reset,
	}
}

func (l *Limiter) refusal(a *allowance, verdict meter.Verdict) *admit.Refusal {
	return &admit.Refusal{Reason: admit.ReasonRateLimit, Rule: l.name, RetryAfter: verdict.Wait, Quota: l.quota(a, verdict)}
}

// within shortens a wait to the context's deadline.
func within(ctx context.Context, wait time.Duration) time.Duration {
	if wait > 0 {
		if deadline, ok := ctx.Deadline(); ok {
			return max(min(wait, time.Until(deadline)), 0)
		}
	}
	return wait
}
