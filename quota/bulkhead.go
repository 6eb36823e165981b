package quota

import (
	"context"
	"fmt"
	"hash/maphash"
	"math"
	"sync"
	"time"

	"github.com/headroom/headroom/admit"
)

// bulkheadRetry stands in for the real wait, which depends on work yet to end.
// It is short because a caller of Guard.Wait asks again this often.
const bulkheadRetry = 20 * time.Millisecond

// NoCalls as BulkheadConfig.Limit refuses every call, where 0 is taken for a mistake.
const NoCalls = -1

// BulkheadConfig describes a Bulkhead. Only Limit is needed.
type BulkheadConfig struct {
	// Name appears in refusals and telemetry.
	Name string
	// Limit is how many calls may be in flight, whatever their cost.
	Limit int
	// Key gives each of its values Limit calls. Default: one count for all
	// requests. Acquire and Do are given their key and ignore this.
	Key Key
	// Except gives some keys another limit, which may be 0.
	Except map[string]int
	// When chooses the requests that the bulkhead covers. Default: all.
	When Condition
	// Shadow counts what would be refused, but refuses nothing.
	Shadow bool
}

// Bulkhead bounds the calls in flight, and refuses one more at once. It tracks
// a key only while the key has calls in flight. It is safe for concurrent use.
type Bulkhead struct {
	rule
	limit       int
	except      map[string]int
	flights     *flights
	full, never *admit.Refusal
	scratches   sync.Pool
}

// NewBulkhead returns a bulkhead, or an error that names the field at fault.
func NewBulkhead(config BulkheadConfig) (*Bulkhead, error) { return (*Bulkhead)(nil).With(config) }

// With returns a bulkhead for config that carries on from b, which may be nil.
// Unless the key changed, the two count the same calls, so a lower limit aborts
// nothing and admits nothing until enough have ended. b itself stays as it is.
func (b *Bulkhead) With(config BulkheadConfig) (*Bulkhead, error) {
	except, err := config.exceptions()
	if err != nil {
		return nil, configError(config.Name, err)
	}
	next := &Bulkhead{
		rule: rule{
			name: config.Name, description: fmt.Sprintf("%d at once%s", max(config.Limit, 0), config.Key.forEach()),
			key: config.Key, when: config.When, shadow: config.Shadow,
		},
		limit: max(config.Limit, 0), except: except,
		flights:   &flights{seed: maphash.MakeSeed()},
		full:      &admit.Refusal{Reason: admit.ReasonConcurrency, Rule: config.Name, RetryAfter: bulkheadRetry},
		never:     &admit.Refusal{Reason: admit.ReasonConcurrency, Rule: config.Name},
		scratches: sync.Pool{New: newScratch},
	}
	if b == nil {
		next.inherit(nil)
	} else if next.inherit(&b.rule) {
		next.flights = b.flights
	}
	return next, nil
}

func (c *BulkheadConfig) exceptions() (map[string]int, error) {
	if c.Limit < 1 && c.Limit != NoCalls {
		return nil, fmt.Errorf("Limit is %d; set it to 1 or more", c.Limit)
	}
	for key, limit := range c.Except {
		if limit < 0 {
			return nil, fmt.Errorf("Except[%q] is %d; set it to 0 or more", key, limit)
		}
	}
	return canonicalKeys(c.Key, c.Except)
}

// Acquire takes a slot of key, or returns an *admit.Refusal. Call release when
// the work ends; calling it again does nothing.
func (b *Bulkhead) Acquire(key string) (release func(), err error) {
	token, refusal := b.enter(key)
	switch {
	case refusal == nil:
		return sync.OnceFunc(func() { b.flights.leave(token) }), nil
	case b.shadow:
		return func() {}, nil
	}
	return nil, refusal
}

// Do runs work in a slot of key, or returns an *admit.Refusal. A panic frees the slot and goes on.
func (b *Bulkhead) Do(key string, work func() error) error {
	token, refusal := b.enter(key)
	if refusal == nil {
		defer b.flights.leave(token)
	} else if !b.shadow {
		return refusal
	}
	return work()
}

// InFlight returns how many calls hold a slot of key.
func (b *Bulkhead) InFlight(key string) int { return b.flights.count(key) }

// Check takes a slot of the request's key, and holds it until the request ends.
func (b *Bulkhead) Check(ctx context.Context, admission *admit.Admission) *admit.Refusal {
	return b.decide(ctx, admission, func(key string) *admit.Refusal {
		token, refusal := b.enter(key)
		if refusal == nil {
			admission.Hold(b.flights, token, 1)
		}
		return refusal
	})
}

// Charge is a check that counts the request as a call, even over the limit, and
// never refuses. With Peek, it makes one kind of request give way to another.
func (b *Bulkhead) Charge(ctx context.Context, admission *admit.Admission) *admit.Refusal {
	return b.decide(ctx, admission, func(key string) *admit.Refusal {
		token, _ := b.flights.enter(key, math.MaxInt)
		admission.Hold(b.flights, token, 1)
		return nil
	})
}

// Peek is a check that refuses the request if its key has no free slot, and takes none.
func (b *Bulkhead) Peek(ctx context.Context, admission *admit.Admission) *admit.Refusal {
	return b.decide(ctx, admission, func(key string) *admit.Refusal {
		limit := b.limitOf(key)
		return b.verdict(key, limit, b.flights.count(key) < limit)
	})
}

// decide puts the key of a request that is covered to judge, which must not keep it.
func (b *Bulkhead) decide(ctx context.Context, admission *admit.Admission, judge func(key string) *admit.Refusal) *admit.Refusal {
	if !b.covers(ctx, &admission.Request) {
		return nil
	}
	buffer, _ := b.scratches.Get().(*scratch)
	defer b.scratches.Put(buffer)
	if refusal := judge(b.key.borrow(ctx, &admission.Request, buffer)); refusal != nil {
		return b.refuse(admission, refusal)
	}
	return nil
}

func (b *Bulkhead) enter(key string) (token int64, refusal *admit.Refusal) {
	limit := b.limitOf(key)
	token, ok := b.flights.enter(key, limit)
	return token, b.verdict(key, limit, ok)
}

func (b *Bulkhead) limitOf(key string) int {
	if limit, ok := b.except[key]; ok {
		return limit
	}
	return b.limit
}

func (b *Bulkhead) verdict(key string, limit int, ok bool) *admit.Refusal {
	switch b.count(key, ok); {
	case ok:
		return nil
	case limit == 0:
		return b.never
	}
	return b.full
}
