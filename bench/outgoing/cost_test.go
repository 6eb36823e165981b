package main

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/failsafe-go/failsafe-go/circuitbreaker"
	"github.com/sony/gobreaker/v2"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/breaker"
	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/degrade"
)

// parallel runs an operation on every CPU and fails if it ever returns false.
func parallel(b *testing.B, name string, operation func() bool) {
	b.Run(name, func(b *testing.B) {
		b.ReportAllocs()
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				if !operation() {
					b.Error("the operation was refused")
					return
				}
			}
		})
	})
}

func newGuard(b *testing.B) *headroom.Guard {
	guard := must(headroom.New())
	b.Cleanup(guard.Close)
	return guard
}

// Each peer is used in its cheapest way, which for failsafe-go is without an executor.
func BenchmarkClosedBreaker(b *testing.B) {
	ours := must(breaker.New(breaker.Settings{}, nil))
	parallel(b, "headroom", func() bool { return ours.Do(func() error { return nil }) == nil })
	parallel(b, "headroom-allow", func() bool {
		call, err := ours.Allow()
		call.Done(nil)
		return err == nil
	})
	timed := must(breaker.New(breaker.Settings{Trigger: breaker.SlowRatio, Slow: time.Minute}, nil))
	parallel(b, "headroom-slow-ratio", func() bool { return timed.Do(func() error { return nil }) == nil })

	sony := gobreaker.NewCircuitBreaker[struct{}](gobreaker.Settings{})
	parallel(b, "gobreaker", func() bool {
		_, err := sony.Execute(func() (struct{}, error) { return struct{}{}, nil })
		return err == nil
	})
	for name, peer := range map[string]circuitbreaker.CircuitBreaker[any]{
		"failsafe":        circuitbreaker.NewWithDefaults[any](),
		"failsafe-window": circuitbreaker.NewBuilder[any]().WithFailureRateThreshold(0.5, 20, 10*time.Second).Build(),
	} {
		parallel(b, name, func() bool {
			allowed := peer.TryAcquirePermit()
			peer.RecordSuccess()
			return allowed
		})
	}
}

func BenchmarkSwitch(b *testing.B) {
	levels := degrade.New(newGuard(b), degrade.WithLoad(func() float64 { return 0 }))
	defer levels.Close()
	parallel(b, "on", levels.Feature("coupons", 2).On)
}

func BenchmarkFallback(b *testing.B) {
	for _, size := range []int{1000, 100_000} {
		fallback := must(degrade.NewFallback(nil, degrade.FallbackSettings[int]{Name: "cart", CacheSize: size}))
		users := make([]string, size)
		for i := range users {
			users[i] = strconv.Itoa(i)
		}
		for _, cause := range []error{nil, errors.New("down")} {
			b.Run(strconv.Itoa(size)+map[bool]string{true: "/fresh", false: "/cached"}[cause == nil], func(b *testing.B) {
				b.ReportAllocs()
				for i := 0; b.Loop(); i++ {
					_, _ = fallback.Do(b.Context(), degrade.Private(users[i%size], "cart"), func(context.Context) (int, error) { return i, cause })
				}
			})
		}
	}
}

func BenchmarkClient(b *testing.B) {
	calls, ctx := client.New(newGuard(b)), context.Background()
	parallel(b, "do", func() bool {
		return calls.Do(ctx, client.Call{Dependency: "stock"}, func(context.Context) error { return nil }) == nil
	})
}
