package redis

import (
	"fmt"
	"testing"
	"time"

	"github.com/headroom/headroom/internal/redistest"
	"github.com/headroom/headroom/quota"
)

// BenchmarkLeases offers 1.5 times a quota of 2,000/s for each instance, and measures once the burst is spent.
// The bound is all that the bucket allows from the start, with its burst.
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
			start := time.Now()
			passed := f.load(length, rates).passed
			for b.Loop() {
				before, _, _ := f.totals()
				got := f.load(length, rates)
				calls, failures, _ := f.totals()
				b.ReportMetric(got.passed/rate/length.Seconds(), "of-quota")
				b.ReportMetric(got.offered/(calls-before), "requests/call")
				passed += got.passed
				b.ReportMetric(passed/(rate+rate*time.Since(start).Seconds()), "of-bound")
				b.ReportMetric(failures, "failures")
			}
		})
	}
}
