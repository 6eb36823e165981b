package redis

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-redis/redis_rate/v10"
	goredis "github.com/redis/go-redis/v9"

	"github.com/headroom/headroom/internal/redistest"
	"github.com/headroom/headroom/quota"
)

// plenty is a rate a second that no benchmark uses up.
const plenty = 1_000_000_000

// newSureFleet is for measuring throughput, where a decision made without Redis would flatter the figure.
func newSureFleet(b *testing.B, size int, url string, sharing quota.Sharing) *fleet {
	config := quota.Config{Rate: quota.PerSecond(plenty), Sharing: sharing, OnFailure: quota.RefuseAll}
	return newFleet(b, size, url, config, 5*time.Second)
}

// closedLoop has callers make b.N decisions in all, and reports their rate and what each cost the server.
func closedLoop(b *testing.B, callers int, allow func(caller int) bool, servers ...*redistest.Server) {
	serverSeconds := func() (total float64) {
		for _, server := range servers {
			info := server.Client.InfoMap(context.Background(), "cpu")
			for _, field := range []string{"used_cpu_sys", "used_cpu_user"} {
				seconds, _ := strconv.ParseFloat(info.Item("CPU", field), 64)
				total += seconds
			}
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
	const callers = 64
	for _, distinct := range []int{1, callers} {
		keys := make([]string, callers)
		for i := range keys {
			keys[i] = strconv.Itoa(i % distinct)
		}
		name := fmt.Sprintf("keys=%d/", distinct)
		b.Run(name+"redis_rate", func(b *testing.B) {
			allow := newPeer(b, server, callers)
			closedLoop(b, callers, func(caller int) bool { return allow(keys[caller]) }, server)
		})
		for i, sharing := range []quota.Sharing{quota.Exact, quota.Leased} {
			b.Run(name+[]string{"exact", "leased"}[i], func(b *testing.B) {
				limiter := newSureFleet(b, 1, server.URL, sharing).Limiters[0]
				closedLoop(b, callers, func(caller int) bool { return limiter.Allow(keys[caller]) }, server)
			})
		}
	}
}

// BenchmarkNewKeys gives each request a key never seen before, on one server and on a cluster of three.
func BenchmarkNewKeys(b *testing.B) {
	const callers = 64
	var serial atomic.Int64
	server, cluster := redistest.Start(b), redistest.StartCluster(b)
	clusterClient := goredis.NewClusterClient(&goredis.ClusterOptions{Addrs: []string{cluster.Nodes[0].Addr}, PoolSize: callers})
	for _, side := range []struct {
		name    string
		allow   func(string) bool
		servers []*redistest.Server
	}{
		{"single/redis_rate", newPeer(b, server, callers), []*redistest.Server{server}},
		{"single/exact", newSureFleet(b, 1, server.URL, quota.Exact).Limiters[0].Allow, []*redistest.Server{server}},
		{"cluster/redis_rate", peerOn(b, clusterClient), cluster.Nodes},
		{"cluster/exact", newSureFleet(b, 1, cluster.URL, quota.Exact).Limiters[0].Allow, cluster.Nodes},
	} {
		b.Run(side.name, func(b *testing.B) {
			closedLoop(b, callers, func(int) bool { return side.allow(strconv.FormatInt(serial.Add(1), 10)) }, side.servers...)
		})
	}
}

// BenchmarkInstances spreads 200 callers of one exact limit over more and more instances.
func BenchmarkInstances(b *testing.B) {
	server := redistest.Start(b)
	for _, size := range []int{1, 10, 50, 200} {
		f := newSureFleet(b, size, server.URL, quota.Exact)
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			closedLoop(b, 200, func(caller int) bool { return f.Limiters[caller%size].Allow("") }, server)
		})
	}
}

// BenchmarkLoneCaller has both take turns, as a round trip's time drifts by more than they differ.
func BenchmarkLoneCaller(b *testing.B) {
	const turn = 100
	server := redistest.Start(b)
	limiter := newSureFleet(b, 1, server.URL, quota.Exact).Limiters[0]
	sides := []func(string) bool{limiter.Allow, newPeer(b, server, 1)}
	var spent [2]time.Duration
	for b.Loop() {
		for side, allow := range sides {
			start := time.Now()
			for range turn {
				if !allow("key") {
					b.Fatal("a request was refused")
				}
			}
			spent[side] += time.Since(start)
		}
	}
	b.ReportMetric(spent[0].Seconds()*1e6/float64(b.N*turn), "exact-µs")
	b.ReportMetric(spent[1].Seconds()*1e6/float64(b.N*turn), "redis_rate-µs")
}

func newPeer(b *testing.B, server *redistest.Server, connections int) (allow func(key string) bool) {
	return peerOn(b, goredis.NewClient(&goredis.Options{Addr: server.Addr, PoolSize: connections}))
}

func peerOn(b *testing.B, client goredis.UniversalClient) (allow func(key string) bool) {
	b.Cleanup(func() { client.Close() })
	peer := redis_rate.NewLimiter(client)
	return func(key string) bool {
		result, err := peer.Allow(context.Background(), key, redis_rate.PerSecond(1_000_000))
		return err == nil && result.Allowed == 1
	}
}
