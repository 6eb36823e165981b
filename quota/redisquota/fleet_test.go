package redisquota_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/internal/redistest"
	"github.com/headroom/headroom/quota"
)

// inVirtualTime runs a test of a fleet on a real server that follows the test's clock, a quarter of a millisecond away.
func inVirtualTime(t *testing.T, name string, size int, config quota.Config, test func(*testing.T, *fleet)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		newStore := redistest.Open(t, redistest.Start(t).URL).Relay(t, 250*time.Microsecond)
		synctest.Test(t, func(t *testing.T) {
			test(t, &fleet{redistest.NewFleet(t, size, config, newStore)})
			time.Sleep(time.Second) // for renewals under way
		})
	})
}

const tick = 5 * time.Millisecond

// traffic is what happened in a spell of load.
type traffic struct {
	offered, delayed int
	// passed is when each admitted request started, since the load began, in order.
	passed     []time.Duration
	byInstance []int
}

// load offers each instance its rate, with random counts in each tick.
func (f *fleet) load(length time.Duration, rates []float64) traffic {
	var mu sync.Mutex
	var instances sync.WaitGroup
	all, start := traffic{byInstance: make([]int, len(rates))}, time.Now()
	for i, rate := range rates {
		instances.Go(func() {
			random := rand.New(rand.NewPCG(uint64(i), 3))
			phase := time.Duration(random.Int64N(int64(tick)))
			for next := 0.0; next < length.Seconds(); next += random.ExpFloat64() / rate {
				time.Sleep(time.Duration(next*float64(time.Second)).Truncate(tick) + phase - time.Since(start))
				asked := time.Now()
				ok := f.Limiters[i].Allow("")
				mu.Lock()
				if all.offered++; time.Since(asked) > 0 {
					all.delayed++
				}
				if ok {
					all.passed = append(all.passed, time.Since(start))
					all.byInstance[i]++
				}
				mu.Unlock()
			}
		})
	}
	instances.Wait()
	return all
}

func (tr *traffic) between(from, to time.Duration) int {
	first, _ := slices.BinarySearch(tr.passed, from)
	end, _ := slices.BinarySearch(tr.passed, to)
	return end - first
}

func (f *fleet) calls() int {
	calls, _ := f.Totals()
	return calls
}

func TestLeasesUseTheQuotaAndNeverExceedIt(t *testing.T) {
	t.Parallel()
	const instances, rate = 4, 8000
	for _, algorithm := range []quota.Algorithm{quota.TokenBucket, quota.FixedWindow, quota.SlidingWindow} {
		for _, skewed := range []bool{false, true} {
			config := quota.Config{Rate: quota.PerSecond(rate), Algorithm: algorithm}
			inVirtualTime(t, fmt.Sprint(algorithm, " skewed ", skewed), instances, config, func(t *testing.T, f *fleet) {
				got := f.load(4*time.Second, f.Spread(1.5*rate, skewed))
				used := float64(got.between(2*time.Second, 4*time.Second)) / 2 / rate
				t.Logf("used %.3f, %d calls and %d delays for %d requests", used, f.calls(), got.delayed, got.offered)
				if used < 0.95 || 100*f.calls() > got.offered {
					t.Error("want 95% used, and a call for at most one request in 100")
				}
				if algorithm == quota.TokenBucket {
					return // its bound has a test of its own
				}
				step := time.Second
				if algorithm == quota.SlidingWindow {
					step /= 10
				}
				for from := time.Duration(0); from < 4*time.Second; from += step {
					if passed := got.between(from, from+time.Second); passed > rate {
						t.Errorf("%d passed in the second from %v", passed, from)
					}
				}
			})
		}
	}
}

func TestLeasedBucket(t *testing.T) {
	t.Parallel()
	const instances, rate = 4, 8000
	config := quota.Config{Rate: quota.PerSecond(rate)}
	inVirtualTime(t, "holds its bound when a surge meets leases in hand", instances, config, func(t *testing.T, f *fleet) {
		f.load(time.Second, f.Spread(0.9*rate, false))
		got := f.load(500*time.Millisecond, f.Spread(10*rate, false))
		for i, at := range got.passed {
			if float64(i+1) > rate+rate*at.Seconds() {
				t.Fatalf("%d passed within %v", i+1, at)
			}
		}
		if len(got.passed) < rate {
			t.Errorf("only %d passed", len(got.passed))
		}
	})
	inVirtualTime(t, "neither refuses nor delays traffic under the quota", instances, config, func(t *testing.T, f *fleet) {
		cold := f.load(500*time.Millisecond, f.Spread(0.95*rate, false))
		got := f.load(4*time.Second, f.Spread(0.95*rate, false))
		if len(cold.passed) != cold.offered || len(got.passed) != got.offered || got.delayed*1000 > got.offered {
			t.Errorf("%d of %d passed when cold, then %d of %d with %d delayed", len(cold.passed), cold.offered, len(got.passed), got.offered, got.delayed)
		}
	})
	inVirtualTime(t, "follows the load from one instance to another", 2, config, func(t *testing.T, f *fleet) {
		f.load(2*time.Second, []float64{2 * rate, 10})
		start := time.Now()
		got := f.load(time.Second, []float64{10, 2 * rate}).byInstance[1] + allowed(f.Limiters[1], "", rate)
		// Up to 125 ms of tokens, as the jitter of renewals has it, now wait in Redis. Go on to the renewal that fetches them.
		for before := got; got == before && time.Since(start) < 2*time.Second; got += allowed(f.Limiters[1], "", rate) {
			time.Sleep(time.Millisecond)
		}
		if lost := int(rate*time.Since(start).Seconds()) - got; lost > rate/8 {
			t.Errorf("the newly busy instance missed %d tokens, more than one renewal could take", lost)
		}
	})
	inVirtualTime(t, "admits a cost as large as the burst", 1, quota.Config{Rate: quota.PerHour(1000), Sharing: quota.Leased}, func(t *testing.T, f *fleet) {
		if err := f.Limiters[0].Take(t.Context(), "", 1000); err != nil {
			t.Error(err)
		}
		expectAllowed(t, f.Limiters[0], "", 5, 0)
	})
	inVirtualTime(t, "takes refunds", 1, config, func(t *testing.T, f *fleet) {
		for range 2 * rate {
			var admission admit.Admission
			if refusal := f.Limiters[0].Check(t.Context(), &admission); refusal != nil {
				t.Fatal(refusal)
			}
			admission.Refund()
		}
	})
}

func TestLeasedBucketRefundsCostsTooLargeForALease(t *testing.T) {
	t.Parallel()
	inVirtualTime(t, "", 1, quota.Config{Rate: quota.PerSecond(1000)}, func(t *testing.T, f *fleet) {
		for range 20 {
			admission := admit.Admission{Request: admit.Request{Cost: 100}}
			if refusal := f.Limiters[0].Check(t.Context(), &admission); refusal != nil {
				t.Fatal(refusal)
			}
			admission.Refund()
		}
	})
}

func TestBurstsUnderALeasedQuotaPass(t *testing.T) {
	t.Parallel()
	const instances, bursts, size = 8, 40, 80
	for _, algorithm := range []quota.Algorithm{quota.TokenBucket, quota.FixedWindow, quota.SlidingWindow} {
		inVirtualTime(t, algorithm.String(), instances, quota.Config{Rate: quota.PerSecond(1000), Algorithm: algorithm}, func(t *testing.T, f *fleet) {
			turns := time.Tick(100 * time.Millisecond)
			for i := range bursts {
				expectAllowed(t, f.Limiters[i%instances], "", size, size)
				<-turns
			}
		})
	}
}

func TestFloodOfASlowLimitIsRefusedLocally(t *testing.T) {
	t.Parallel()
	for _, algorithm := range []quota.Algorithm{quota.TokenBucket, quota.FixedWindow, quota.SlidingLog, quota.SlidingWindow} {
		inVirtualTime(t, algorithm.String(), 2, quota.Config{Rate: quota.PerSecond(10), Algorithm: algorithm}, func(t *testing.T, f *fleet) {
			got := f.load(2950*time.Millisecond, []float64{5000, 5000})
			want := map[bool]int{true: 39, false: 30}[algorithm == quota.TokenBucket]
			if len(got.passed) != want || 50*f.calls() > got.offered {
				t.Errorf("%d of %d passed in %d calls, want %d in few", len(got.passed), got.offered, f.calls(), want)
			}
		})
	}
	inVirtualTime(t, "sees refunds", 2, quota.Config{Rate: perYear(2)}, func(t *testing.T, f *fleet) {
		var own, other admit.Admission
		f.Limiters[0].Check(t.Context(), &own)
		f.Limiters[1].Check(t.Context(), &other)
		expectAllowed(t, f.Limiters[0], "", 50, 0)
		own.Refund()
		expectAllowed(t, f.Limiters[0], "", 50, 1)
		other.Refund()
		time.Sleep(100 * time.Millisecond)
		expectAllowed(t, f.Limiters[0], "", 50, 1)
	})
	inVirtualTime(t, "unless it is told to be exact", 1, quota.Config{Rate: perYear(2), Sharing: quota.Exact}, func(t *testing.T, f *fleet) {
		if expectAllowed(t, f.Limiters[0], "", 50, 2); f.calls() != 50 {
			t.Errorf("%d calls for 50 requests", f.calls())
		}
	})
}

func TestSharingIsChosenFromTheRate(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]quota.Config{
		"leased when fast":   {Rate: quota.PerSecond(1000)},
		"leased when told":   {Rate: quota.PerSecond(900), Sharing: quota.Leased},
		"exact when slow":    {Rate: quota.PerSecond(999)},
		"exact when told":    {Rate: quota.PerSecond(5000), Sharing: quota.Exact},
		"exact for a log":    {Rate: quota.PerSecond(5000), Algorithm: quota.SlidingLog},
		"exact if not burst": {Rate: quota.PerSecond(5000), Burst: 200},
	} {
		inVirtualTime(t, name, 1, config, func(t *testing.T, f *fleet) {
			if expectAllowed(t, f.Limiters[0], "", 200, 200); (f.calls() < 50) != strings.HasPrefix(name, "leased") {
				t.Errorf("%d calls for 200 requests", f.calls())
			}
			config.Name, config.Store, config.Sharing, config.Algorithm, config.Burst = "a", f.Stores[0], quota.Leased, quota.Pacing, 0
			if _, err := quota.New(config); err == nil || !strings.Contains(err.Error(), "cannot be leased") {
				t.Errorf("leased pacing: got %v", err)
			}
		})
	}
}

func TestFleetKeepsNearTheQuotaInAnOutage(t *testing.T) {
	t.Parallel()
	const instances = 4
	for _, rate := range []int64{100, 4000} { // exact and leased
		for _, algorithm := range []quota.Algorithm{quota.TokenBucket, quota.FixedWindow, quota.SlidingWindow} {
			for _, skewed := range []bool{false, true} {
				config := quota.Config{Rate: quota.PerSecond(rate), Algorithm: algorithm}
				inVirtualTime(t, fmt.Sprint(config.Rate, algorithm, " skewed ", skewed), instances, config, func(t *testing.T, f *fleet) {
					rates := f.Spread(2*float64(rate), skewed)
					f.load(2300*time.Millisecond, rates)
					for _, store := range f.Stores {
						store.Cut()
					}
					got := f.load(3*time.Second, rates)
					if used := float64(got.between(0, 3*time.Second)) / 3 / float64(rate); used < 0.8 || used > 1.2 {
						t.Errorf("the fleet admitted %.2f times the quota", used)
					}
					for _, store := range f.Stores {
						store.Mend()
					}
					if got = f.load(2*time.Second, rates); float64(len(got.passed)) > 1.2*2*float64(rate) {
						t.Errorf("%d passed in the two seconds after the outage", len(got.passed))
					}
				})
			}
		}
	}
	inVirtualTime(t, "shares are for each key", 2, quota.Config{Rate: perYear(1000)}, func(t *testing.T, f *fleet) {
		for range 100 {
			f.Limiters[0].Allow("sticky")
			f.Limiters[0].Allow("spread")
			f.Limiters[1].Allow("spread")
		}
		f.Stores[0].Cut()
		expectAllowed(t, f.Limiters[0], "sticky", 1000, 900)
		if passed := allowed(f.Limiters[0], "spread", 1000); passed < 390 || passed > 410 {
			t.Errorf("%d passed, want half of the 800 left", passed)
		}
		f.Stores[0].Mend()
		expectAllowed(t, f.Limiters[0], "sticky", 10, 0)
	})
}
