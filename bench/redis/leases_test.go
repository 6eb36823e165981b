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
		skewed    bool
	}{{1, false}, {10, false}, {10, true}, {200, false}, {200, true}} {
		b.Run(fmt.Sprintf("instances=%d/skewed=%v", c.instances, c.skewed), func(b *testing.B) {
			rate := 2000 * float64(c.instances)
			f := newFleet(b, c.instances, redistest.Start(b).URL, quota.Config{Rate: quota.PerSecond(int64(rate))}, usualTimeout)
			rates := f.Spread(1.5*rate, c.skewed)
			start := time.Now()
			passed := f.load(length, rates).passed
			for b.Loop() {
				before, _ := f.Totals()
				got := f.load(length, rates)
				calls, failures := f.Totals()
				b.ReportMetric(got.passed/rate/length.Seconds(), "of-quota")
				b.ReportMetric(got.offered/float64(calls-before), "requests/call")
				passed += got.passed
				b.ReportMetric(passed/(rate+rate*time.Since(start).Seconds()), "of-bound")
				b.ReportMetric(float64(failures), "failures")
			}
		})
	}
}
