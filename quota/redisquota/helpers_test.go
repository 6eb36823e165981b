package redisquota_test

import (
	"flag"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9/logging"
	"go.uber.org/goleak"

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

// open returns a store that a busy machine cannot make time out, unless an option says otherwise.
func open(t *testing.T, url string, options ...redisquota.Option) *redisquota.Store {
	store := must(redisquota.Open(url, append([]redisquota.Option{redisquota.WithTimeout(10 * time.Second)}, options...)...))
	t.Cleanup(store.Close)
	return store
}

func limiterOn(t *testing.T, store *redisquota.Store, config quota.Config) *quota.Limiter {
	config.Name, config.Store = t.Name(), store
	return must(quota.New(config))
}

// fleet is instances that each have their own store and the same limit.
type fleet struct {
	stores   []*redisquota.Store
	limiters []*quota.Limiter
}

func newFleet(t *testing.T, size int, url string, config quota.Config, options ...redisquota.Option) *fleet {
	f := &fleet{}
	for range size {
		f.add(t, open(t, url, options...), config)
	}
	return f
}

func (f *fleet) add(t *testing.T, store *redisquota.Store, config quota.Config) {
	f.stores, f.limiters = append(f.stores, store), append(f.limiters, limiterOn(t, store, config))
}

// race offers each instance its requests all at once, and returns how many passed.
func (f *fleet) race(each int) int {
	var passed atomic.Int64
	var callers sync.WaitGroup
	for _, limiter := range f.limiters {
		for range each {
			callers.Go(func() { passed.Add(int64(allowed(limiter, "", 1))) })
		}
	}
	callers.Wait()
	return int(passed.Load())
}

func (f *fleet) up() bool {
	for _, store := range f.stores {
		if !up(store) {
			return false
		}
	}
	return true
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
