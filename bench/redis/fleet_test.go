package redis

import (
	"sync"
	"testing"
	"time"

	"github.com/headroom/headroom/internal/redistest"
	"github.com/headroom/headroom/quota"
	"github.com/headroom/headroom/quota/redisquota"
)

type fleet struct{ redistest.Fleet }

// usualTimeout is the default of redisquota.Open.
const usualTimeout = 40 * time.Millisecond

func newFleet(b *testing.B, size int, url string, config quota.Config, timeout time.Duration) *fleet {
	open := func() *redisquota.Store { return redistest.Open(b, url, redisquota.WithTimeout(timeout)) }
	return &fleet{redistest.NewFleet(b, size, config, open)}
}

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
					if f.Limiters[i].Allow("") {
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
