package quota

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http/httptest"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/go-chi/httprate"
	"github.com/ulule/limiter/v3"
	"github.com/ulule/limiter/v3/drivers/store/memory"
	"golang.org/x/time/rate"

	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/quota"
)

// plenty is a count that no benchmark uses up.
const plenty = 1_000_000_000

func newLimiter(b *testing.B, config quota.Config) *quota.Limiter {
	made, err := quota.New(config)
	if err != nil {
		b.Fatal(err)
	}
	return made
}

// admitAll times allow on keys taken in turn, after each has been seen once.
func admitAll(b *testing.B, keys []string, allow func(key string) bool) {
	for _, key := range keys {
		allow(key)
	}
	b.ReportAllocs()
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for i := rand.IntN(len(keys)); pb.Next(); {
			if !allow(keys[i]) {
				b.Error("a request was refused")
				return
			}
			if i++; i == len(keys) {
				i = 0
			}
		}
	})
}

func BenchmarkOneBucket(b *testing.B) {
	b.Run("headroom", func(b *testing.B) {
		admitAll(b, []string{""}, newLimiter(b, quota.Config{Rate: quota.PerSecond(plenty)}).Allow)
	})
	b.Run("x-time-rate", func(b *testing.B) {
		peer := rate.NewLimiter(plenty, plenty)
		admitAll(b, []string{""}, func(string) bool { return peer.Allow() })
	})
}

func addresses(count int) []string {
	keys := make([]string, count)
	for i := range keys {
		keys[i] = fmt.Sprintf("10.%d.%d.%d", i>>16, i>>8&255, i&255)
	}
	return keys
}

// Every limit is 100,000 a year, so that each key's state lives throughout.
func BenchmarkManyKeys(b *testing.B) {
	const count = 100_000
	keys, ctx := addresses(100_000), context.Background()
	for _, algorithm := range []quota.Algorithm{quota.TokenBucket, quota.FixedWindow, quota.SlidingWindow, quota.WeightedWindow} {
		b.Run("headroom-"+algorithm.String(), func(b *testing.B) {
			admitAll(b, keys, newLimiter(b, quota.Config{Rate: quota.Rate{Count: count, Per: 365 * 24 * time.Hour}, Algorithm: algorithm}).Allow)
		})
	}
	b.Run("httprate", func(b *testing.B) {
		// With no headers to write, as ours writes none.
		peer := httprate.NewRateLimiter(count, 365*24*time.Hour, httprate.WithResponseHeaders(httprate.ResponseHeaders{}))
		w, r := httptest.NewRecorder(), httptest.NewRequest("GET", "/", nil)
		admitAll(b, keys, func(key string) bool { return !peer.OnLimit(w, r, key) })
	})
	b.Run("ulule", func(b *testing.B) {
		peer := limiter.New(memory.NewStore(), limiter.Rate{Limit: count, Period: 365 * 24 * time.Hour})
		admitAll(b, keys, func(key string) bool {
			state, err := peer.Get(ctx, key)
			return err == nil && !state.Reached
		})
	})
}

type peerAddress string

func (p *peerAddress) Attribute(context.Context, admit.AttributeKind, string) string {
	return string(*p)
}

// BenchmarkCheck is what a rule adds to a request on a guard: finding the key, deciding, and releasing.
func BenchmarkCheck(b *testing.B) {
	bulkhead, err := quota.NewBulkhead(quota.BulkheadConfig{Limit: 10})
	if err != nil {
		b.Fatal(err)
	}
	for _, c := range []struct {
		name  string
		check admit.Check
	}{
		{"rate", newLimiter(b, quota.Config{Rate: quota.PerSecond(plenty)})},
		{"rate-by-address", newLimiter(b, quota.Config{Rate: quota.PerSecond(plenty), Key: quota.ByAddress()})},
		{"bulkhead", bulkhead},
	} {
		b.Run(c.name, func(b *testing.B) {
			peer, ctx := peerAddress("203.0.113.9:4711"), context.Background()
			admission := &admit.Admission{Request: admit.Request{Attributes: &peer}}
			b.ReportAllocs()
			for b.Loop() {
				if refusal := c.check.Check(ctx, admission); refusal != nil {
					b.Fatal(refusal)
				}
				admission.Release(admit.OutcomeSuccess)
			}
		})
	}
}

func BenchmarkTenMillionKeys(b *testing.B) {
	const keys = 10_000_000
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	for _, algorithm := range []quota.Algorithm{quota.TokenBucket, quota.SlidingLog, quota.SlidingWindow, quota.WarmUp} {
		b.Run(algorithm.String(), func(b *testing.B) {
			for b.Loop() {
				config := quota.Config{Rate: quota.PerHour(10), Algorithm: algorithm}
				if algorithm == quota.WarmUp {
					config.WarmUp = 24 * time.Hour // or the offender would earn more meanwhile
				}
				before, limit := heap(), newLimiter(b, config)
				for limit.Allow("offender") {
					continue
				}
				start := time.Now()
				for i := range keys {
					if limit.Allow(strconv.Itoa(i)); i%1_000_000 == 0 && limit.Allow("offender") {
						b.Fatal("the offender was forgotten")
					}
				}
				b.ReportMetric(float64(time.Since(start))/keys, "ns/key")
				b.ReportMetric((heap()-before)/1e6, "MB")
				runtime.KeepAlive(limit)
			}
		})
	}
}
