package client

import (
	"context"
	"math/rand/v2"
	"sync/atomic"
	"time"
)

const (
	defaultRetryBudget = 0.1
	// A budget counts in thousandths of a retry.
	retryCost    = 1000
	firstRetries = 10
	savedRetries = 100

	firstBackoff = 20 * time.Millisecond
	maxBackoff   = time.Second
	// maxWait bounds the wait of a call that has no deadline.
	maxWait = 30 * time.Second
)

// budget lets successes pay for retries, so retries dry up when they would hurt most.
type budget struct{ balance atomic.Int64 }

func (b *budget) earn(retries float64) {
	if b.balance.Load() < savedRetries*retryCost {
		b.balance.Add(max(1, int64(retries*retryCost)))
	}
}

func (b *budget) spend() bool {
	if b.balance.Add(-retryCost) >= 0 {
		return true
	}
	b.refund()
	return false
}

func (b *budget) refund() { b.balance.Add(retryCost) }

// retryWait is the wait after so many attempts. It is random, so that callers
// who failed together do not return together, and never less than was asked.
func retryWait(attempts int, asked time.Duration) time.Duration {
	backoff := min(firstBackoff<<(attempts-1), maxBackoff)
	return max(asked, backoff/2) + rand.N(backoff/2)
}

// hasTime reports whether a call may wait and then take its usual time.
func hasTime(ctx context.Context, wait, usual time.Duration) bool {
	if deadline, ok := ctx.Deadline(); ok {
		return time.Until(deadline)-usual > wait
	}
	return wait <= maxWait
}
