package quota_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/quota"
)

type start struct {
	at    time.Duration
	units int64
}

// randomStarts has four goroutines offer random costs at random times, often at
// the same instant, and returns when the admitted work started.
func randomStarts(t *testing.T, limiter *quota.Limiter, seed uint64, interval time.Duration) (starts []start) {
	var mu sync.Mutex
	var callers sync.WaitGroup
	origin := time.Now()
	for caller := range uint64(4) {
		callers.Go(func() {
			random := rand.New(rand.NewPCG(seed, caller))
			for range 150 {
				time.Sleep(interval * time.Duration([]int{0, 0, 1, 2, 5, 30}[random.IntN(6)]) / 2)
				admission := admit.Admission{Request: admit.Request{Cost: 1 + random.Int32N(3)}}
				if limiter.Check(t.Context(), &admission) == nil {
					mu.Lock()
					starts = append(starts, start{time.Since(origin) + admission.Delay, admission.Request.Units()})
					mu.Unlock()
				}
			}
		})
	}
	callers.Wait()
	slices.SortFunc(starts, func(a, b start) int { return int(a.at - b.at) })
	return starts
}

func TestEachAlgorithmHoldsItsBound(t *testing.T) {
	const per = time.Second
	for algorithm := quota.TokenBucket; algorithm <= quota.WarmUp; algorithm++ {
		for seed := range uint64(8) {
			virtual(t, fmt.Sprint(algorithm, seed), func(t *testing.T) {
				random := rand.New(rand.NewPCG(seed, 99))
				config := quota.Config{Rate: quota.PerSecond(10 + random.Int64N(90)), Algorithm: algorithm}
				if algorithm == quota.TokenBucket {
					config.Burst, config.MaxWait = 3+random.Int64N(50), time.Duration(seed%2)*100*time.Millisecond
				}
				rate := float64(config.Rate.Count)
				// bound is the most units that may start from first to last.
				bound := func(first, last start) float64 {
					span := (last.at - first.at).Seconds()
					windows := float64(last.at/per - first.at/per + 1)
					switch algorithm {
					case quota.TokenBucket:
						return float64(config.Burst) + rate*span
					case quota.Pacing:
						return float64(last.units) + rate*span
					case quota.SlidingLog:
						windows = float64((last.at-first.at)/per + 1)
					case quota.SlidingWindow, quota.WarmUp:
						windows = float64((last.at/(per/10)-first.at/(per/10))/10 + 1)
					}
					return rate * windows
				}
				starts := randomStarts(t, must(quota.New(config)), seed, per/time.Duration(config.Rate.Count))
				if len(starts) < 30 || len(starts) == 600 {
					t.Fatalf("%d of 600 passed, which tests nothing", len(starts))
				}
				for i, first := range starts {
					var units float64
					for _, last := range starts[i:] {
						if units += float64(last.units); units > bound(first, last)+1e-3 {
							t.Fatalf("%v units started from %v to %v, over %v", units, first.at, last.at, bound(first, last))
						}
					}
				}
			})
		}
	}
}

func TestRetryAfterIsTheRealWait(t *testing.T) {
	for algorithm := quota.TokenBucket; algorithm <= quota.WarmUp; algorithm++ {
		virtual(t, algorithm.String(), func(t *testing.T) {
			random := rand.New(rand.NewPCG(1, 2))
			limiter := must(quota.New(quota.Config{Rate: quota.PerSecond(37), Algorithm: algorithm}))
			refusals := 0
			for range 1000 {
				time.Sleep(time.Duration(random.IntN(20)) * time.Millisecond)
				cost := 1 + random.Int32N(8)
				try := func() *admit.Refusal {
					return limiter.Check(t.Context(), &admit.Admission{Request: admit.Request{Cost: cost}})
				}
				refusal := try()
				if refusal == nil {
					continue
				}
				refusals++
				// A warm-up may pass sooner, when it warms while a slice expires.
				early := min(refusal.RetryAfter, 2*time.Microsecond)
				if time.Sleep(refusal.RetryAfter - early); algorithm != quota.WarmUp && try() == nil {
					t.Fatalf("passed before the %v were over", refusal.RetryAfter)
				}
				if time.Sleep(early); try() != nil {
					t.Fatalf("still refused after the %v were over", refusal.RetryAfter)
				}
			}
			if refusals < 100 {
				t.Errorf("only %d refusals were tested", refusals)
			}
		})
	}
}
