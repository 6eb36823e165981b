package headroom_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/adaptive"
	"github.com/headroom/headroom/bbr"
	"github.com/headroom/headroom/gradient"
	"github.com/headroom/headroom/internal/guardtest"
)

// stress is callers that use every method at random while an operator changes the set-up.
type stress struct {
	guard *headroom.Guard
	// unit scales all times. Each is a whole number of units, so that many things happen at once.
	unit   time.Duration
	routes int
	pools  [2]pool
	taken  ledger

	admitted, refused, cancelled atomic.Uint64
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func (s *stress) units(random *rand.Rand, choices ...int) time.Duration {
	return time.Duration(pick(random, choices...)) * s.unit
}

func (s *stress) request(t *testing.T, random *rand.Rand) {
	route := random.IntN(s.routes)
	request := headroom.Request{
		Route: strconv.Itoa(route), Tenant: pick(random, "", "a", "b", strconv.Itoa(random.Int())),
		Priority: headroom.Priority(random.IntN(5) - 2), Cost: pick[int32](random, 0, 0, 5), Weight: pick[float32](random, 0, 0, 2),
	}
	enter, refusable := entrance(s.guard.Acquire), true
	if route%5 == 4 && random.IntN(2) == 0 {
		enter, refusable = pick[entrance](random, s.guard.Wait, s.guard.Pace), false
	} else if random.IntN(8) == 0 && s.guard.RefuseEarly(request) != nil {
		s.refused.Add(1)
		return
	}
	ctx := context.Background() // with no deadline, a waiter that is lost hangs the test
	if random.IntN(2) == 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, s.units(random, 0, 2, 20, 200))
		defer cancel()
	}
	permit, err := enter(ctx, request)
	switch {
	case err == nil:
		s.admitted.Add(1)
	case errors.Is(err, headroom.ErrRefused) && refusable:
		s.refused.Add(1)
		return
	default:
		equal(t, "error", err, ctx.Err())
		s.cancelled.Add(1)
		return
	}
	if random.IntN(4) == 0 {
		pick(random, permit.Pause, permit.Pause, permit.Detach, permit.Idle)()
		time.Sleep(s.units(random, 0, 1, 30))
		permit.Resume()
	}
	err = s.pools[route%2].holds(s.unit)(ctx, float64(2+random.IntN(4)))
	if random.IntN(16) == 0 {
		err = pick(random, errFailed, headroom.Overloaded(errFailed))
	}
	permit.Done(err)
	permit.Done(err)
}

func (s *stress) operate(t *testing.T, random *rand.Rand) {
	switch random.IntN(12) {
	case 0:
		s.guard.SetMode(pick(random, headroom.Enforce, headroom.Enforce, headroom.Enforce, headroom.Shadow))
	case 1:
		equal(t, "SetPolicy", s.guard.SetPolicy(headroom.Policy{
			Checks: pick(random, nil, []headroom.Check{&s.taken}, []headroom.Check{&s.taken, delaying(s.unit)}),
			Gate: adaptive.Settings{
				Algorithm: pick(random, bbr.New, gradient.NewGradient2, gradient.NewVegas),
				MinLimit:  pick(random, 0, 0, 2), MaxLimit: pick(random, 0, 0, 3, 30), LatencyTarget: pick(random, 0, 0, 10*s.unit),
			},
		}), nil)
	default:
		snapshot := s.guard.Snapshot()
		expectFinite(t, snapshot)
		for _, group := range snapshot.Groups {
			if group.InFlight < 0 || group.Limit < 0 || group.Latency < 0 || group.Baseline < 0 {
				t.Errorf("a negative figure in %+v", group)
			}
		}
	}
}

func (s *stress) run(t *testing.T, seed uint64, requests int) {
	s.pools = [2]pool{make(pool, 2), make(pool, 6)}
	var callers, operator sync.WaitGroup
	for i := range uint64(48) {
		callers.Go(func() {
			random := rand.New(rand.NewPCG(seed, i))
			if i > 2 {
				time.Sleep(500 * s.unit) // a calm start, to learn baselines from
			}
			for range requests {
				s.request(t, random)
				time.Sleep(s.units(random, 0, 1, 5))
			}
		})
	}
	ctx, stop := context.WithCancel(t.Context())
	operator.Go(func() {
		for random := rand.New(rand.NewPCG(seed, 100)); sleep(ctx, 50*s.unit) == nil; {
			s.operate(t, random)
		}
	})
	callers.Wait()
	stop()
	operator.Wait()

	snapshot := s.guard.Snapshot()
	var ended, refused, cancelled, byReason uint64
	for _, route := range snapshot.Routes {
		equal(t, "in flight on "+route.Name, route.InFlight, 0)
		ended, refused, cancelled = ended+route.Success+route.Overloaded+route.Ignored, refused+route.Refused, cancelled+route.Cancelled
	}
	for _, count := range snapshot.Refusals {
		if !count.Shadow {
			byReason += count.Count
		}
	}
	for _, group := range snapshot.Groups {
		equal(t, "in flight and waiting in "+group.Name, [2]int{group.InFlight, group.Waiting}, [2]int{})
	}
	equal(t, "ended", ended, s.admitted.Load())
	equal(t, "refused", refused, s.refused.Load())
	equal(t, "refused, by reason", byReason, s.refused.Load())
	equal(t, "cancelled", cancelled, s.cancelled.Load())
	equal(t, "holds given back", s.taken.refunded.Load()+s.taken.released.Load(), s.taken.held.Load())
}

func TestStressOnVirtualTime(t *testing.T) {
	for seed := range uint64(4) {
		t.Run("seed "+strconv.FormatUint(seed, 10), func(t *testing.T) {
			simulate(t, func(t *testing.T, s *service) {
				(&stress{guard: s.Guard, unit: 5 * ms, routes: []int{1, 5, 10, 120}[seed%4]}).run(t, seed, 80)
			})
		})
	}
}

func TestStressOnRealTime(t *testing.T) {
	(&stress{guard: guardtest.New(t), unit: 20 * time.Microsecond, routes: 5}).run(t, 1, 30)
}
