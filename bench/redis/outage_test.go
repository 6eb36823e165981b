package redis

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9/logging"

	"github.com/headroom/headroom/internal/redistest"
	"github.com/headroom/headroom/quota"
)

// BenchmarkOutage offers ten instances twice their quota. It reports what they
// admit in the two seconds from a fault, and how soon all count in Redis again.
func BenchmarkOutage(b *testing.B) {
	const instances, length = 10, 2 * time.Second
	logging.Disable()
	for _, fault := range []string{"killed", "frozen", "flushed", "sentinel-killed", "sentinel-frozen", "cluster-killed"} {
		for _, rate := range []float64{500, 20_000} { // exact and leased
			b.Run(fmt.Sprintf("%s/rate=%v", fault, rate), func(b *testing.B) {
				for b.Loop() {
					url, fail, mend := faulty(b, fault, int64(rate))
					f := newFleet(b, instances, url, quota.Config{Rate: quota.PerSecond(int64(rate))}, usualTimeout)
					rates := f.Spread(2*rate, false)
					f.load(length*3/4, rates)
					var got traffic
					var loading sync.WaitGroup
					loading.Go(func() { got = f.load(length, rates) })
					fail()
					if mend != nil {
						loading.Wait()
						mend()
					}
					b.ReportMetric(f.timeToResume(b).Seconds(), "s-to-resume")
					loading.Wait()
					b.ReportMetric(got.passed/rate/length.Seconds(), "of-quota")
					b.ReportMetric(got.longestWait.Seconds()*1e3, "longest-wait-ms")
				}
			})
		}
	}
}

// timeToResume returns how long from now any instance is still down. It allows them 300 ms to notice a new fault.
func (f *fleet) timeToResume(b *testing.B) (took time.Duration) {
	start := time.Now()
	redistest.Await(b, "recovery", func() bool {
		if !f.Up() {
			took = time.Since(start)
		}
		return time.Since(start) > took+300*time.Millisecond
	})
	return took
}

// faulty returns no mend where Redis needs none, or fails over by itself.
func faulty(b *testing.B, fault string, rate int64) (url string, fail, mend func()) {
	switch fault {
	case "sentinel-killed", "sentinel-frozen":
		group := redistest.StartSentinel(b)
		group.Sentinel.Do("SENTINEL", "SET", "main", "down-after-milliseconds", 500, "failover-timeout", 2000)
		if fault == "sentinel-killed" {
			return group.URL, group.Master.Kill, nil
		}
		return group.URL, group.Master.Freeze, nil
	case "cluster-killed":
		cluster := redistest.StartCluster(b)
		newFleet(b, 1, cluster.URL, quota.Config{Rate: quota.PerSecond(rate)}, usualTimeout).Limiters[0].Allow("")
		holder := cluster.Nodes[slices.IndexFunc(cluster.Nodes, func(node *redistest.Server) bool { return node.Do("KEYS", "*:limit:*") != "[]" })]
		return cluster.URL, holder.Kill, cluster.AddReplica(b, holder)
	}
	server := redistest.Start(b)
	switch fault {
	case "killed":
		return server.URL, server.Kill, server.Restart
	case "frozen":
		return server.URL, server.Freeze, server.Thaw
	}
	return server.URL, func() { server.Do("SCRIPT", "FLUSH") }, nil
}
