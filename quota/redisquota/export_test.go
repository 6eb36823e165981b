package redisquota

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

// UseSetClock makes the script read the time that SetClock gives, as Redis's own
// clock cannot be set. Keys then outlive the test, however slowly it runs.
func (s *Store) UseSetClock() {
	s.script = redis.NewScript(strings.NewReplacer(
		"call('TIME')", "call('HMGET', 'clock', 'seconds', 'micros')", "max(keep, memory)", "1e9", "2 * per / 1000", "1e6",
	).Replace(decideSource))
}

// SetClock sets the time, once earlier operations have ended.
func (s *Store) SetClock(now time.Time) {
	s.queue.senders.Wait()
	s.client.HSet(context.Background(), "clock", "seconds", now.Unix(), "micros", now.Nanosecond()/1000)
}

// Relay returns a maker of stores for use in a synctest bubble. Their operations
// take latency each way and are run by s, outside the bubble, at the bubble's time.
func (s *Store) Relay(t *testing.T, latency time.Duration) (newStore func() *Store) {
	type request struct {
		now        time.Time
		operations []*operation
	}
	requests, errs := make(chan request), make(chan error)
	t.Cleanup(func() { close(requests) })
	s.UseSetClock()
	go func() {
		for r := range requests {
			s.SetClock(r.now)
			errs <- s.send(context.Background(), r.operations)
		}
	}()
	return func() *Store {
		twin := &Store{config: s.config, connection: s.connection}
		twin.queue.timeout = s.timeout
		twin.queue.exchange = func(_ context.Context, operations []*operation) bool {
			twin.calls.Add(1)
			time.Sleep(latency)
			requests <- request{time.Now(), operations}
			if err := <-errs; err != nil {
				t.Error(err)
			}
			time.Sleep(latency)
			return true
		}
		return twin
	}
}

// Cut makes a relayed store act as in an outage.
func (s *Store) Cut() { s.outage.Store(&outage{since: time.Now()}) }

// Mend ends a Cut.
func (s *Store) Mend() { s.outage.Store(nil) }
