package redistest

import (
	"slices"
	"testing"

	"github.com/headroom/headroom/quota"
	"github.com/headroom/headroom/quota/redisquota"
)

// Fleet is instances that each have their own store and the same limit.
type Fleet struct {
	Stores   []*redisquota.Store
	Limiters []*quota.Limiter
}

// NewFleet makes each instance on a store from open. The limit is named after the test.
func NewFleet(t testing.TB, size int, config quota.Config, open func() *redisquota.Store) Fleet {
	t.Helper()
	var f Fleet
	for range size {
		store := open()
		config.Name, config.Store = t.Name(), store
		limiter, err := quota.New(config)
		if err != nil {
			t.Fatal(err)
		}
		f.Stores, f.Limiters = append(f.Stores, store), append(f.Limiters, limiter)
	}
	return f
}

// Open returns a store that is closed when the test ends. A busy machine cannot
// make it time out, unless an option says otherwise.
func Open(t testing.TB, url string, options ...redisquota.Option) *redisquota.Store {
	t.Helper()
	store, err := redisquota.Open(url, append([]redisquota.Option{redisquota.WithTimeout(patience / 3)}, options...)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(store.Close)
	return store
}

// Totals returns the sums of the stores' calls and failures.
func (f *Fleet) Totals() (calls, failures int) {
	for _, store := range f.Stores {
		state := store.State()
		calls, failures = calls+int(state.Calls), failures+int(state.Failures)
	}
	return calls, failures
}

// Up reports whether every instance counts in Redis.
func (f *Fleet) Up() bool {
	return !slices.ContainsFunc(f.Stores, func(store *redisquota.Store) bool { return !store.State().DownSince.IsZero() })
}

// Spread divides a rate among the instances: evenly, or with 99% on the first.
func (f *Fleet) Spread(total float64, skewed bool) []float64 {
	size := len(f.Limiters)
	if skewed {
		return append([]float64{total * 0.99}, slices.Repeat([]float64{total * 0.01 / float64(size-1)}, size-1)...)
	}
	return slices.Repeat([]float64{total / float64(size)}, size)
}
