package redisquota_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/headroom/headroom/internal/redistest"
	"github.com/headroom/headroom/quota"
	"github.com/headroom/headroom/quota/internal/meter"
	"github.com/headroom/headroom/quota/internal/timeline"
	"github.com/headroom/headroom/quota/redisquota"
)

// origin is a whole hour, and later than any real time, so that a local counter follows only the times it is given.
var origin = time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)

// openWithClock returns a store on a server whose clock the test sets.
func openWithClock(t *testing.T) (store *redisquota.Store, setClock func(time.Duration)) {
	store = redistest.Open(t, redistest.Start(t).URL)
	store.UseSetClock()
	return store, func(at time.Duration) { store.SetClock(origin.Add(at)) }
}

func TestTimelines(t *testing.T) {
	t.Parallel()
	store, setClock := openWithClock(t)
	for _, c := range timeline.Cases() {
		c.Config.Sharing = quota.Exact // an echoed refusal would follow the real clock
		t.Run(c.Name, func(t *testing.T) { c.Run(t, limiterOn(t, store, c.Config), setClock) })
	}
}

func TestScriptAgreesWithLocalCounting(t *testing.T) {
	t.Parallel()
	store, setClock := openWithClock(t)
	limits := []meter.Limit{{Algorithm: meter.WarmUp, Paced: true}}
	for algorithm := range meter.WarmUp + 1 {
		limits = append(limits, meter.Limit{Algorithm: algorithm, Paced: algorithm == meter.Pacing})
	}
	for seed, limit := range limits {
		limit.Count, limit.Per, limit.Burst = 40, time.Second, 40
		if limit.Algorithm == meter.WarmUp {
			limit.WarmUp, limit.ColdFactor = 7*time.Second, 3
		}
		local, shared := meter.NewLocal(limit, 1), store.Counter(meter.Spec{Name: "random", Limit: limit, MaxKeys: 1, Sharing: meter.Exact})
		random := rand.New(rand.NewPCG(uint64(seed), 7))
		var at time.Duration
		for step := range 300 {
			at += time.Duration([]int{0, 0, 3, 17, 41, 101, 0, 7, 0, 613}[random.IntN(10)]) * 1001 * time.Microsecond
			setClock(at)
			units, maxWait := 1+random.Int64N(9), time.Duration(random.IntN(2))*110*time.Millisecond
			want, got := local.TakeAt(origin.Add(at).UnixNano(), "", units, maxWait), shared.Take("", units, maxWait)
			if got.OK() != want.OK() || got.Remaining != want.Remaining || max((got.Wait-want.Wait).Abs(), (got.Reset-want.Reset).Abs()) > 50*time.Microsecond {
				t.Fatalf("%+v, step %d: got %+v, want %+v", limit, step, got, want)
			}
			if got.OK() && random.IntN(5) == 0 {
				local.Refund("", units, want.Mark)
				shared.Refund("", units, got.Mark)
			}
		}
	}
}

func TestServerClockSteppingBackNeitherMintsNorFreezes(t *testing.T) {
	t.Parallel()
	store, setClock := openWithClock(t)
	limiter := limiterOn(t, store, quota.Config{Rate: quota.PerSecond(10), Sharing: quota.Exact})
	for _, step := range []struct {
		at   time.Duration
		want int
	}{{0, 10}, {-8 * time.Hour, 0}, {-8*time.Hour + 500*time.Millisecond, 5}, {24 * time.Hour, 10}} {
		setClock(step.at)
		expectAllowed(t, limiter, "", 20, step.want)
	}
}

func TestRacingInstancesAdmitExactlyTheQuota(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) string{
		"single":   func(t *testing.T) string { return redistest.Start(t).URL },
		"cluster":  func(t *testing.T) string { return redistest.StartCluster(t).URL },
		"sentinel": func(t *testing.T) string { return redistest.StartSentinel(t).URL },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := start(t)
			for _, algorithm := range []quota.Algorithm{quota.TokenBucket, quota.FixedWindow, quota.SlidingLog, quota.SlidingWindow} {
				f := newFleet(t, 10, url, quota.Config{Rate: perYear(100), Algorithm: algorithm})
				if passed := f.race(100); passed != 100 {
					t.Errorf("%v: %d of 1,000 passed, want 100", algorithm, passed)
				}
			}
		})
	}
}

func TestConcurrentDecisionsShareRoundTrips(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	f := newFleet(t, 1, server.URL, quota.Config{Rate: perYear(700)})
	server.Do("CLIENT", "PAUSE", 300)
	if passed, calls := f.race(1000), f.Stores[0].State().Calls; passed != 700 || calls > 500 {
		t.Errorf("%d passed in %d calls, want 700 in few", passed, calls)
	}
}

func TestClusterKeysSpreadAndExpire(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t)
	store := redistest.Open(t, cluster.URL, redisquota.WithPrefix("shop"))
	keys := []string{"a", "{x}y", "{}", "", "client-secret" + strings.Repeat("x", 1<<20)}
	for i := range 40 {
		keys = append(keys, fmt.Sprintf("{x}%d", i))
	}
	for _, algorithm := range []quota.Algorithm{quota.TokenBucket, quota.SlidingLog} {
		limiter := must(quota.New(quota.Config{Name: "{odd} name", Rate: quota.PerHour(2), Algorithm: algorithm, Store: store}))
		for _, key := range keys {
			expectAllowed(t, limiter, key, 3, 2)
		}
		for _, node := range cluster.Nodes {
			node.Do("SCRIPT", "FLUSH")
		}
	}
	if state := store.State(); state.Failures > 0 {
		t.Errorf("got %+v", state)
	}
	for _, node := range cluster.Nodes {
		stored := node.Client.Keys(t.Context(), "*").Val()
		if len(stored) < 10 {
			t.Errorf("a node has only %d keys", len(stored))
		}
		for _, key := range stored {
			if node.Do("PTTL", key) == "-1" || !strings.HasPrefix(key, "shop:v1:") || len(key) > 128 || strings.Contains(key, "client-secret") {
				t.Errorf("%q never expires, lacks the prefix or holds a client's text", key)
			}
		}
	}
}

func TestRacingCallersSpendLeasesOnce(t *testing.T) {
	t.Parallel()
	const quotaSize, callers, each = 30_000, 4, 6000
	config := quota.Config{Rate: quota.Rate{Count: quotaSize, Per: 10 * time.Second}, Algorithm: quota.SlidingWindow}
	store := redistest.Open(t, redistest.Start(t).URL)
	store.UseSetClock()
	store.SetClock(origin) // it stands still, so the window never moves
	limiters := []*quota.Limiter{limiterOn(t, store, config), limiterOn(t, store, config)}
	var passed atomic.Int64
	var group sync.WaitGroup
	for range callers {
		for _, limiter := range limiters {
			group.Go(func() {
				for i := range each {
					if units := int64(1 + i%500/499); limiter.Take(t.Context(), "hot", units) == nil {
						passed.Add(units)
					}
				}
			})
		}
	}
	if group.Wait(); passed.Load() > quotaSize || passed.Load() < 0.9*quotaSize {
		t.Errorf("%d units passed, want up to %d", passed.Load(), quotaSize)
	}
}
