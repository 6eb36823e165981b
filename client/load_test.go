package client_test

import (
	"context"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/degrade"
	"github.com/headroom/headroom/internal/load"
)

// These tests run whole services against each other in virtual time.

type handler = func(context.Context) error

// dice is a seeded source of chance that goroutines can share.
type dice struct {
	mu     sync.Mutex
	random *rand.Rand
}

func newDice() *dice { return &dice{random: rand.New(rand.NewPCG(1, 2))} }

func (d *dice) chance(share float64) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.random.Float64() < share
}

func (d *dice) about(mean time.Duration) time.Duration {
	d.mu.Lock()
	defer d.mu.Unlock()
	return time.Duration(float64(mean) * math.Exp(0.3*d.random.NormFloat64()-0.045))
}

const (
	poolCapacity = 200
	poolTarget   = 200 * time.Millisecond
)

// pool serves poolCapacity requests a second, 8 at once.
func pool() handler {
	slots, dice := make(chan struct{}, 8), newDice()
	return func(ctx context.Context) error {
		select {
		case slots <- struct{}{}:
			time.Sleep(dice.about(40 * time.Millisecond))
			<-slots
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func served(guard *headroom.Guard, route string, work handler) handler {
	return func(ctx context.Context) error { return guard.Do(ctx, headroom.Request{Route: route}, work) }
}

func called(calls *client.Client, work handler) handler {
	return func(ctx context.Context) error {
		return calls.Do(ctx, client.Call{Dependency: "next", Repeatable: true}, work)
	}
}

func counted(count *atomic.Int64, work handler) handler {
	return func(ctx context.Context) error {
		count.Add(1)
		return work(ctx)
	}
}

// offer makes calls with 1 s deadlines at random moments, and counts those that succeed within target.
func offer(rate float64, duration, target time.Duration, call handler) (sent, onTime float64) {
	var good atomic.Int64
	start := time.Now()
	for arrival := range load.Poisson(rand.New(rand.NewPCG(uint64(start.UnixNano()), 3)), rate, 0, duration) {
		time.Sleep(arrival.Due - time.Since(start))
		sent++
		go func() {
			ctx, cancel := context.WithTimeout(context.Background(), time.Second)
			defer cancel()
			if call(ctx) == nil && time.Since(start)-arrival.Due <= target {
				good.Add(1)
			}
		}()
	}
	time.Sleep(min(target, 200*time.Millisecond))
	return sent, float64(good.Load())
}

func simulate(t *testing.T, steps func(t *testing.T)) {
	synctest.Test(t, func(t *testing.T) {
		steps(t)
		time.Sleep(5 * time.Second) // for the last calls to end
	})
}

// chain puts three services, each of which is called with up to three attempts, before last.
func chain(t *testing.T, arrivals *atomic.Int64, last handler) handler {
	next := counted(arrivals, served(newGuard(t), "last", last))
	for range 2 {
		guard := newGuard(t)
		next = served(guard, "between", called(client.New(guard, client.WithAttempts(3)), next))
	}
	return called(client.New(newGuard(t), client.WithAttempts(3)), next)
}

func TestRetriesDoNotMultiplyAnOverload(t *testing.T) {
	simulate(t, func(t *testing.T) {
		var arrivals atomic.Int64
		call := chain(t, &arrivals, pool())
		offer(poolCapacity/2, 8*time.Second, poolTarget, call)
		arrivals.Store(0)
		sent, onTime := offer(3*poolCapacity, 25*time.Second, poolTarget, call)
		score, amplification := onTime/(25*poolCapacity), float64(arrivals.Load())/sent
		t.Logf("score %.3f; the last service got %.2f times the requests", score, amplification)
		if score < 0.9 || amplification > 1.2 {
			t.Fail()
		}
	})
}

func TestRetriesHidePassingErrors(t *testing.T) {
	for _, passing := range []error{errBroken, headroom.Overloaded(errBroken)} {
		simulate(t, func(t *testing.T) {
			work, dice := pool(), newDice()
			sent, onTime := offer(poolCapacity/2, 30*time.Second, time.Second, chain(t, new(atomic.Int64), func(ctx context.Context) error {
				if dice.chance(0.05) {
					return passing
				}
				return work(ctx)
			}))
			t.Logf("%v of %v succeeded", onTime, sent)
			if onTime < 0.99*sent {
				t.Fail()
			}
		})
	}
}

func TestClientsHoldBackAFlood(t *testing.T) {
	for _, clients := range []int{1, 10} {
		simulate(t, func(t *testing.T) {
			var arrivals, turn atomic.Int64
			server := counted(&arrivals, served(newGuard(t), "work", pool()))
			callers := make([]handler, clients)
			for i := range callers {
				callers[i] = called(client.New(newGuard(t)), server)
			}
			call := func(ctx context.Context) error { return callers[int(turn.Add(1))%clients](ctx) }
			offer(poolCapacity/2, 8*time.Second, poolTarget, call)
			arrivals.Store(0)
			_, onTime := offer(10*poolCapacity, 25*time.Second, poolTarget, call)
			score, pressure := onTime/(25*poolCapacity), float64(arrivals.Load())/(25*poolCapacity)
			offer(poolCapacity/2, 3*time.Second, poolTarget, call)
			sentAfter, onTimeAfter := offer(poolCapacity/2, 5*time.Second, poolTarget, call)
			t.Logf("%d clients: score %.3f at %.2f times capacity; afterwards %v of %v", clients, score, pressure, onTimeAfter, sentAfter)
			if score < 0.9 || pressure > 2.5 || onTimeAfter < 0.99*sentAfter {
				t.Fail()
			}
		})
	}
}

func TestADependencyThatHangs(t *testing.T) {
	simulate(t, func(t *testing.T) {
		var hanging atomic.Bool
		var stuck, mostStuck atomic.Int64
		guard, dice := newGuard(t), newDice()
		fetch := called(client.New(guard), func(ctx context.Context) error {
			if !hanging.Load() {
				time.Sleep(dice.about(20 * time.Millisecond))
				return nil
			}
			mostStuck.Store(max(mostStuck.Load(), stuck.Add(1)))
			defer stuck.Add(-1)
			<-ctx.Done()
			return ctx.Err()
		})
		fallback, _ := degrade.NewFallback(guard, degrade.FallbackSettings[int]{Name: "stock", CacheSize: 1})
		var degraded atomic.Int64
		page := served(guard, "page", func(ctx context.Context) error {
			answer, err := fallback.Do(ctx, degrade.Public("stock"), func(ctx context.Context) (int, error) { return 1, fetch(ctx) })
			if answer.Degraded() {
				degraded.Add(1)
			}
			return err
		})
		var bystanders sync.WaitGroup
		bystanders.Go(func() {
			sent, onTime := offer(50, 70*time.Second, 100*time.Millisecond, served(guard, "other", func(context.Context) error {
				time.Sleep(dice.about(20 * time.Millisecond))
				return nil
			}))
			if onTime < 0.99*sent {
				t.Errorf("another route had %v of %v on time", onTime, sent)
			}
		})
		defer bystanders.Wait()

		offer(50, 15*time.Second, 0, page)
		hanging.Store(true)
		offer(50, 5*time.Second, 0, page)
		sent, quick := offer(50, 25*time.Second, 5*time.Millisecond, page)
		t.Logf("%v of %v got their fallback in 5 ms; at most %d calls hung", quick, sent, mostStuck.Load())
		// The rest are the breaker's probes.
		if quick < 0.99*sent || mostStuck.Load() > 75 {
			t.Fail()
		}
		hanging.Store(false)
		offer(50, 20*time.Second, 0, page)
		degraded.Store(0)
		if sent, onTime := offer(50, 5*time.Second, 100*time.Millisecond, page); onTime < sent || degraded.Load() > 0 {
			t.Errorf("after recovery %v of %v were on time and %d degraded", onTime, sent, degraded.Load())
		}
	})
}

func TestTheCapProtectsAServerThatHasNone(t *testing.T) {
	simulate(t, func(t *testing.T) {
		guard := newGuard(t)
		call := called(client.New(guard), pool())
		offer(poolCapacity/2, 8*time.Second, poolTarget, call)
		_, onTime := offer(3*poolCapacity, 25*time.Second, poolTarget, call)
		snapshot := guard.Snapshot()
		score, limit := onTime/(25*poolCapacity), snapshot.Outgoing.Dependencies[0].Limit
		t.Logf("score %.3f under a cap of %.1f", score, limit)
		if score < 0.9 || limit == 0 || len(snapshot.Events) == 0 || snapshot.Events[0].Subject != "calls to next" {
			t.Errorf("events: %v", snapshot.Events)
		}
	})
}
