package overhead

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/bench/internal/limiter"
)

const routeCount = 100

func routeNames() (names [routeCount]string) {
	for i := range names {
		names[i] = fmt.Sprintf("GET /api/resource%d/{id}", i)
	}
	return names
}

func newGuard(b *testing.B, options ...headroom.Option) *headroom.Guard {
	guard, err := headroom.New(options...)
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(guard.Close)
	return guard
}

func newLimiter(b *testing.B, name string) limiter.Limiter {
	made, err := limiter.New(name, limiter.Setting{})
	if err != nil {
		b.Fatal(err)
	}
	return made
}

// admitter admits and finishes its i-th request, and reports whether it was admitted.
type admitter func(i int) bool

// eachAdmitter runs a benchmark for Headroom and for each peer. The peers know no routes.
func eachAdmitter(b *testing.B, benchmark func(*testing.B, admitter) (refused int64)) {
	ctx, routes := context.Background(), routeNames()
	run := func(name string, build func(*testing.B) admitter) {
		b.Run(name, func(b *testing.B) {
			admit := build(b)
			b.ReportAllocs()
			b.ResetTimer()
			// A shedder that sees this loop's CPU may refuse, which would make its time another's.
			if refused := benchmark(b, admit); refused > 0 {
				b.ReportMetric(float64(refused)/float64(b.N), "refused/op")
			}
		})
	}
	guarded := func(tenants [routeCount]string, options ...headroom.Option) func(*testing.B) admitter {
		return func(b *testing.B) admitter {
			guard := newGuard(b, options...)
			return func(i int) bool {
				permit, err := guard.Acquire(ctx, headroom.Request{Route: routes[i%routeCount], Tenant: tenants[i%routeCount]})
				permit.Done(nil)
				return err == nil
			}
		}
	}
	var tenants [routeCount]string
	run("headroom", guarded(tenants))
	// Under a cap every request is timed, as it is on a quiet route.
	run("headroom-timed", guarded(tenants, headroom.WithMaxLimit(1_000_000)))
	for i := range tenants {
		tenants[i] = fmt.Sprint("tenant-", i)
	}
	run("headroom-tenants", guarded(tenants))
	for _, name := range limiter.Peers() {
		run(name, func(b *testing.B) admitter {
			peer, work := newLimiter(b, name).(limiter.Peer), func() bool { return true }
			return func(int) bool { return peer.Do(ctx, work) }
		})
	}
}

func BenchmarkAcquire(b *testing.B) {
	eachAdmitter(b, func(b *testing.B, admit admitter) (refused int64) {
		for i := 0; b.Loop(); i++ {
			if !admit(i) {
				refused++
			}
		}
		return refused
	})
}

func BenchmarkAcquireParallel(b *testing.B) {
	eachAdmitter(b, func(b *testing.B, admit admitter) int64 {
		var refused atomic.Int64
		b.RunParallel(func(pb *testing.PB) {
			for i := 0; pb.Next(); i++ {
				if !admit(i) {
					refused.Add(1)
				}
			}
		})
		return refused.Load()
	})
}
