package redis

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/headroom/headroom/quota"
	"github.com/headroom/headroom/quota/redisquota"
)

// fleet is instances that each have their own store and the same limit.
type fleet struct {
	stores   []*redisquota.Store
	limiters []*quota.Limiter
}

func newFleet(b *testing.B, size int, url string, config quota.Config, options ...redisquota.Option) *fleet {
	f := &fleet{}
	for range size {
		store, err := redisquota.Open(url, options...)
		if err != nil {
			b.Fatal(err)
		}
		b.Cleanup(store.Close)
		config.Name, config.Store = "bench", store
		limiter, err := quota.New(config)
		if err != nil {
			b.Fatal(err)
		}
		f.stores, f.limiters = append(f.stores, store), append(f.limiters, limiter)
	}
	return f
}

func (f *fleet) totals() (calls, failures float64, down int) {
	for _, store := range f.stores {
		state := store.State()
		calls, failures = calls+float64(state.Calls), failures+float64(state.Failures)
		if !state.DownSince.IsZero() {
			down++
		}
	}
	return calls, failures, down
}

type traffic struct {
	offered, passed float64
	longestWait     time.Duration
}

// load offers each instance its rate a second. One that was held up catches up.
func (f *fleet) load(length time.Duration, rates []float64) (all traffic) {
	var mu sync.Mutex
	var instances sync.WaitGroup
	start := time.Now()
	for i, rate := range rates {
		instances.Go(func() {
			var own traffic
			for ; time.Since(start) < length; time.Sleep(5 * time.Millisecond) {
				for due := rate * time.Since(start).Seconds(); own.offered < due; own.offered++ {
					asked := time.Now()
					if f.limiters[i].Allow("") {
						own.passed++
					}
					own.longestWait = max(own.longestWait, time.Since(asked))
				}
			}
			mu.Lock()
			defer mu.Unlock()
			all = traffic{all.offered + own.offered, all.passed + own.passed, max(all.longestWait, own.longestWait)}
		})
	}
	instances.Wait()
	return all
}

// shares divides a rate among instances. The first gets heavy times as much as all the rest, or if that is 0, the same as each.
func shares(total float64, instances int, heavy float64) []float64 {
	rates := slices.Repeat([]float64{total / float64(instances)}, instances)
	if heavy > 0 {
		rates = slices.Repeat([]float64{total / (heavy + 1) / float64(instances-1)}, instances)
		rates[0] = total * heavy / (heavy + 1)
	}
	return rates
}
