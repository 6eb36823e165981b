package headroom_test

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/internal/guardtest"
)

// These handlers never block, so the queue is in the scheduler, before the
// guard. How late the replies are is a measurement: bench's cpu-surge makes it.
func TestWorkThatQueuesForOneCPUIsShed(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	guard := guardtest.New(t)
	compute := func(context.Context) error {
		for start := time.Now(); time.Since(start) < 2*ms; {
		}
		return nil
	}
	ctx, stop := context.WithTimeout(t.Context(), 20*time.Second)
	defer stop()
	var refused atomic.Int64
	var requests sync.WaitGroup
	for due := time.Now(); ctx.Err() == nil && refused.Load() < 100; due = due.Add(time.Second / 1500) {
		time.Sleep(time.Until(due))
		requests.Go(func() {
			if errors.Is(guard.Do(ctx, headroom.Request{}, compute), headroom.ErrRefused) {
				refused.Add(1)
			}
		})
	}
	stop()
	requests.Wait()
	atLeast(t, "refusals", refused.Load(), 10)
}
