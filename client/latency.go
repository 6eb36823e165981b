package client

import (
	"cmp"
	"sync/atomic"
	"time"
)

const (
	// schedulingDelay is what timers and the scheduler may add to a healthy call.
	schedulingDelay = 10 * time.Millisecond
	// slowestFor is how long a slow success excuses timeouts, and so the most that it can hide a hang.
	slowestFor = 2 * time.Second
)

// latency is how long a dependency's successes take. A sample lost to a race does no harm.
type latency struct {
	mean atomic.Int64
	// slowest is the longest recent success, which ended at slowestAt.
	slowest, slowestAt atomic.Int64
}

func (l *latency) usual() time.Duration { return time.Duration(l.mean.Load()) }

func (l *latency) learn(took, now time.Duration) {
	mean := cmp.Or(l.mean.Load(), int64(took))
	l.mean.Store(mean + (int64(took)-mean)/8)
	// One nearly as slow renews the record, or a quick call would replace it when it lapses.
	if took > l.recentSlowest(now)/4*3 {
		l.slowest.Store(int64(took))
		l.slowestAt.Store(int64(now))
	}
}

func (l *latency) recentSlowest(now time.Duration) time.Duration {
	if now-time.Duration(l.slowestAt.Load()) > slowestFor {
		return 0
	}
	return time.Duration(l.slowest.Load())
}

// suffices reports whether a call that timed out had time enough, so that the
// fault is the dependency's. The mean alone would blame it for impatient callers of a slow route.
func (l *latency) suffices(allowed, now time.Duration) bool {
	return allowed > max(l.usual()+schedulingDelay, l.recentSlowest(now))
}
