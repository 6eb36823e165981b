package redisquota_test

import (
	"flag"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9/logging"
	"go.uber.org/goleak"

	"github.com/headroom/headroom/internal/redistest"
	"github.com/headroom/headroom/quota"
	"github.com/headroom/headroom/quota/redisquota"
)

func TestMain(m *testing.M) {
	logging.Disable()
	flag.Set("test.parallel", "6") // many tests only wait for servers
	goleak.VerifyTestMain(m)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func limiterOn(t *testing.T, store *redisquota.Store, config quota.Config) *quota.Limiter {
	config.Name, config.Store = t.Name(), store
	return must(quota.New(config))
}

type fleet struct{ redistest.Fleet }

func newFleet(t *testing.T, size int, url string, config quota.Config, options ...redisquota.Option) *fleet {
	return &fleet{redistest.NewFleet(t, size, config, func() *redisquota.Store { return redistest.Open(t, url, options...) })}
}

// race offers each instance its requests all at once, and returns how many passed.
func (f *fleet) race(each int) int {
	var passed atomic.Int64
	var callers sync.WaitGroup
	for _, limiter := range f.Limiters {
		for range each {
			callers.Go(func() { passed.Add(int64(allowed(limiter, "", 1))) })
		}
	}
	callers.Wait()
	return int(passed.Load())
}

func up(store *redisquota.Store) bool { return store.State().DownSince.IsZero() }

func allowed(limiter *quota.Limiter, key string, offered int) (passed int) {
	for range offered {
		if limiter.Allow(key) {
			passed++
		}
	}
	return passed
}

func expectAllowed(t *testing.T, limiter *quota.Limiter, key string, offered, want int) {
	t.Helper()
	if got := allowed(limiter, key, offered); got != want {
		t.Errorf("%d of %d for %q passed, want %d", got, offered, key, want)
	}
}

// perYear is a rate that frees nothing while a test runs.
func perYear(count int64) quota.Rate { return quota.Rate{Count: count, Per: 365 * 24 * time.Hour} }
