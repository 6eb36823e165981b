package redis

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/go-redis/redis_rate/v10"
	goredis "github.com/redis/go-redis/v9"

	"github.com/headroom/headroom/internal/redistest"
	"github.com/headroom/headroom/quota"
	"github.com/headroom/headroom/quota/redisquota"
)

// plenty is a rate a second that no benchmark uses up.
const plenty = 1_000_000_000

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

// newSureFleet is for measuring throughput, where a decision made without Redis would flatter the figure.
func newSureFleet(b *testing.B, size int, url string, sharing quota.Sharing) *fleet {
	config := quota.Config{Rate: quota.PerSecond(plenty), Sharing: sharing, OnFailure: quota.RefuseAll}
	return newFleet(b, size, url, config, redisquota.WithTimeout(5*time.Second))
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

// closedLoop has callers make b.N decisions in all, and reports their rate and what each cost the server.
func closedLoop(b *testing.B, server *redistest.Server, callers int, allow func(caller int) bool) {
	serverSeconds := func() (total float64) {
		info := server.Client.InfoMap(context.Background(), "cpu")
		for _, field := range []string{"used_cpu_sys", "used_cpu_user"} {
			seconds, _ := strconv.ParseFloat(info.Item("CPU", field), 64)
			total += seconds
		}
		return total
	}
	before := serverSeconds()
	b.ReportAllocs()
	b.ResetTimer()
	var group sync.WaitGroup
	for caller := range callers {
		group.Go(func() {
			for range (b.N + caller) / callers {
				if !allow(caller) {
					b.Error("a request was refused")
					return
				}
			}
		})
	}
	group.Wait()
	b.StopTimer()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "decisions/s")
	b.ReportMetric((serverSeconds()-before)*1e6/float64(b.N), "redis-µs/op")
}

func BenchmarkDecisions(b *testing.B) {
	server := redistest.Start(b)
	for _, shape := range []struct{ callers, keys int }{{1, 1}, {64, 1}, {64, 64}} {
		keys := make([]string, shape.callers)
		for i := range keys {
			keys[i] = strconv.Itoa(i % shape.keys)
		}
		name := fmt.Sprintf("callers=%d/keys=%d/", shape.callers, shape.keys)
		b.Run(name+"redis_rate", func(b *testing.B) {
			client := goredis.NewClient(&goredis.Options{Addr: server.Addr, PoolSize: shape.callers})
			defer client.Close()
			peer := redis_rate.NewLimiter(client)
			// Its arithmetic is in seconds since 2017, too coarse for a much higher rate.
			limit := redis_rate.PerSecond(1_000_000)
			closedLoop(b, server, shape.callers, func(caller int) bool {
				result, err := peer.Allow(context.Background(), keys[caller], limit)
				return err == nil && result.Allowed == 1
			})
		})
		for i, sharing := range []quota.Sharing{quota.Exact, quota.Leased} {
			b.Run(name+[]string{"exact", "leased"}[i], func(b *testing.B) {
				limiter := newSureFleet(b, 1, server.URL, sharing).limiters[0]
				closedLoop(b, server, shape.callers, func(caller int) bool { return limiter.Allow(keys[caller]) })
			})
		}
	}
}

// BenchmarkInstances spreads 200 callers of one exact limit over more and more instances.
func BenchmarkInstances(b *testing.B) {
	server := redistest.Start(b)
	for _, size := range []int{1, 10, 50, 200} {
		f := newSureFleet(b, size, server.URL, quota.Exact)
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			closedLoop(b, server, 200, func(caller int) bool { return f.limiters[caller%size].Allow("") })
		})
	}
}
