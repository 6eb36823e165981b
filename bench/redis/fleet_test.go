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

// BenchmarkLeases offers 1.5 times a quota of 2,000/s for each instance, and measures once the burst is spent.
func BenchmarkLeases(b *testing.B) {
	const length = 2 * time.Second
	for _, c := range []struct {
		instances int
		heavy     float64
	}{{1, 0}, {10, 0}, {10, 99}, {200, 0}, {200, 99}} {
		b.Run(fmt.Sprintf("instances=%d/skew=%v", c.instances, c.heavy), func(b *testing.B) {
			rate := 2000 * float64(c.instances)
			f := newFleet(b, c.instances, redistest.Start(b).URL, quota.Config{Rate: quota.PerSecond(int64(rate))})
			rates := shares(1.5*rate, c.instances, c.heavy)
			f.load(length, rates)
			for b.Loop() {
				before, _, _ := f.totals()
				got := f.load(length, rates)
				calls, failures, _ := f.totals()
				b.ReportMetric(got.passed/rate/length.Seconds(), "of-quota")
				b.ReportMetric(got.offered/(calls-before), "requests/call")
				b.ReportMetric(failures, "failures")
			}
		})
	}
}

// BenchmarkOutage offers ten instances twice their quota. It reports what they
// admit in the two seconds from a fault, and how soon after that all count in Redis again.
func BenchmarkOutage(b *testing.B) {
	const instances, length = 10, 2 * time.Second
	logging.Disable()
	for _, fault := range []string{"killed", "frozen", "flushed", "failover"} {
		for _, rate := range []float64{500, 20_000} { // exact and leased
			b.Run(fmt.Sprintf("%s/rate=%v", fault, rate), func(b *testing.B) {
				for b.Loop() {
					url, fail, mend := faulty(b, fault)
					f := newFleet(b, instances, url, quota.Config{Rate: quota.PerSecond(int64(rate))})
					rates := shares(2*rate, instances, 0)
					f.load(length*3/4, rates)
					var failing sync.WaitGroup
					failing.Go(fail)
					got := f.load(length, rates)
					failing.Wait()
					mend()
					mended := time.Now()
					redistest.Await(b, "recovery", func() bool {
						_, _, down := f.totals()
						return down == 0
					})
					b.ReportMetric(time.Since(mended).Seconds(), "s-to-resume")
					b.ReportMetric(got.passed/rate/length.Seconds(), "of-quota")
					b.ReportMetric(got.longestWait.Seconds()*1e3, "longest-wait-ms")
				}
			})
		}
	}
}

func faulty(b *testing.B, fault string) (url string, fail, mend func()) {
	if fault == "failover" {
		group := redistest.StartSentinel(b)
		return group.URL, group.Master.Kill, func() {}
	}
	server := redistest.Start(b)
	switch fault {
	case "killed":
		return server.URL, server.Kill, server.Restart
	case "frozen":
		return server.URL, server.Freeze, server.Thaw
	}
	return server.URL, func() { server.Do("SCRIPT", "FLUSH") }, func() {}
}
