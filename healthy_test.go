package headroom_test

import (
	"context"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/internal/guardtest"
)

func TestVeryShortCallsAreNeverRefused(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		// Rate times latency is 0.25, which a cap in whole slots would round to 0.
		calls := s.play(time.Second, on("get", 10_000, waits(25*time.Microsecond)))[0]
		equal(t, "share served within 1 ms", calls.onTimeShare(ms), 1)
	})
}

func TestMixedCallsAPauseAndFastErrorsAreNoOverload(t *testing.T) {
	for name, slowRoute := range map[string]string{"two routes": "slow", "one route": "fast"} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, s *service) {
				// 10.2 of 34 slots are busy. Nothing ends during the pause, as in a stop of the world.
				database, pause := make(pool, 34), time.Now().Add(4*time.Second)
				pausing := func(inner work) work {
					return func(ctx context.Context, size float64) error {
						err := inner(ctx, size)
						if since := time.Since(pause); since > 0 {
							time.Sleep(300*ms - since)
						}
						return err
					}
				}
				fast := on("fast", 200, pausing(database.holds(ms))).within(5 * time.Second)
				slow := on(slowRoute, 50, pausing(database.holds(200*ms))).within(5 * time.Second)
				tallies := s.play(6*time.Second, fast, slow)
				failure := fails(100 * time.Microsecond)
				tallies = append(tallies, s.play(2*time.Second, on("fast", 200, failure), on(slowRoute, 50, failure))...)
				tallies = append(tallies, s.play(6*time.Second, fast, slow)...)
				for i, calls := range tallies {
					atMost(t, "refused share of flow "+strconv.Itoa(i), calls.refusedShare(), 0.001)
				}
			})
		})
	}
}

func TestFastErrorsDoNotProlongAnOverload(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		usual, unauthorised := s.overload("get").at(80), on("get", 600, fails(100*time.Microsecond))
		s.play(2*time.Second, usual, unauthorised)
		equal(t, "refused share at 40% of capacity", s.play(5*time.Second, usual, unauthorised)[0].refusedShare(), 0)
	})
}

func TestWorkThatOnlyGotSlowerIsRefusedForASecondAtMost(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		s.play(3*time.Second, on("get", 400, waits(10*ms)))
		slower := on("get", 400, waits(50*ms))
		s.play(time.Second, slower)
		after := s.play(5*time.Second, slower)[0]
		equal(t, "refused share", after.refusedShare(), 0)
		atMost(t, "median latency", after.quantile(0.5), 55*ms)
	})
}

func TestAColdStartAdmitsFiveHundredAtOnce(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		calls := s.play(500*ms, on("get", 10_000, waits(50*ms)))[0]
		equal(t, "refused share", calls.refusedShare(), 0)
		equal(t, "requests that waited", guardtest.Route(s.Guard, "get").Waited, 0)
	})
}

func TestAnIdleHourLeavesNoCapAndNoStaleFigure(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		orders := s.overload("orders")
		time.Sleep(time.Hour)
		snapshot := s.Snapshot()
		equal(t, "groups", len(snapshot.Groups), 0)
		atMost(t, "saturation", snapshot.Saturation.Downstream, 0.01)
		equal(t, "refused share at half capacity", s.play(2*time.Second, orders.at(100))[0].refusedShare(), 0)
	})
}

func TestTheFirstRequestAfterAnIdleHourMeetsNoOldOverload(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		s.overload("orders")
		time.Sleep(time.Hour)
		for range 100 {
			equal(t, "one of a burst", call(t.Context(), s.Acquire, headroom.Request{Route: "orders"}).state(), "admitted")
		}
	})
}

func TestALeakedPermitDoesNotMakeItsRouteLookHung(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		healthy := on("get", 100, waits(10*ms))
		s.play(2*time.Second, healthy)
		calls := s.start(15*time.Second, healthy)
		for range 50 {
			s.hold(healthy.Request)
			time.Sleep(10 * ms)
		}
		equal(t, "refused share", calls.refusedShare(), 0)
		equal(t, "cap", s.Limit("get"), 0)
	})
}

func TestLeakedPermitsDoNotUseUpACap(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		orders := s.overload("orders")
		s.start(5*time.Second, orders)
		for leaked := 0; leaked < 20; {
			if _, err := s.Acquire(t.Context(), orders.Request); err == nil {
				leaked++
			}
			time.Sleep(20 * ms)
		}
		s.requests.Wait()
		atLeast(t, "goodput, of 200", s.play(3*time.Second, orders)[0].goodput(100*ms), 170)
	})
}

// expectUnharmed plays a usual flow alone for calm, and then beside an odd one.
func expectUnharmed(t *testing.T, calm time.Duration, usual, odd flow) {
	simulate(t, func(t *testing.T, s *service) {
		s.play(calm, usual)
		equal(t, "share of the usual calls that succeeded", s.play(3*time.Second, usual, odd)[0].onTimeShare(time.Hour), 1)
	})
}

func TestOneCallersHabitsGetNobodyElseRefused(t *testing.T) {
	usual := on("get", 100, waits(20*ms))
	for name, odd := range map[string]flow{
		"deadlines of 1 ms": usual.at(500).within(ms),
		"fast 401s":         on("get", 700, fails(100*time.Microsecond)),
	} {
		t.Run(name+", from the start", func(t *testing.T) { expectUnharmed(t, 0, usual, odd) })
		t.Run(name+", later", func(t *testing.T) { expectUnharmed(t, 2*time.Second, usual, odd) })
	}
}

func TestDeadlinesThatNoCallMeetsGetNobodyElseRefused(t *testing.T) {
	usual := on("get", 20, waits(400*ms)).within(5 * time.Second)
	expectUnharmed(t, 3*time.Second, usual, usual.at(200).within(120*ms))
}

// expectPollsPass has 500 clients poll beside short calls. length returns how long one poll lasts.
func (s *service) expectPollsPass(length func(*rand.Rand) time.Duration) {
	s.needRepeatableOrder()
	polls, end := &tally{}, time.Now().Add(65*time.Second)
	for client := range 500 {
		polls.running.Go(func() {
			random := rand.New(rand.NewPCG(2, uint64(client)))
			time.Sleep(time.Duration(client) * 4 * ms)
			for time.Now().Before(end) {
				permit, err := s.Acquire(s.t.Context(), headroom.Request{Route: "poll"})
				polls.add(0, err)
				time.Sleep(length(random))
				permit.Done(nil)
			}
		})
	}
	equal(s.t, "refused share of short calls", s.play(65*time.Second, on("get", 10, waits(20*ms)))[0].refusedShare(), 0)
	equal(s.t, "refused share of polls", polls.refusedShare(), 0)
}

func fullPoll(*rand.Rand) time.Duration { return 30 * time.Second }

func TestLongPollsAreNoOverload(t *testing.T) {
	simulate(t, func(_ *testing.T, s *service) { s.expectPollsPass(fullPoll) })
}

func TestLongPollsThatNewsMayEndAreNoOverload(t *testing.T) {
	simulate(t, func(_ *testing.T, s *service) {
		s.expectPollsPass(func(random *rand.Rand) time.Duration {
			return min(time.Duration(random.ExpFloat64()*float64(20*time.Second)), 30*time.Second)
		})
	})
}

func TestDeadlinesThatNoCallMeetsGetNobodyElseRefusedAtAColdStart(t *testing.T) {
	usual := on("get", 20, waits(400*ms)).within(5 * time.Second)
	expectUnharmed(t, 0, usual, usual.at(200).within(120*ms))
}

func TestLongPollsOnAQuickRouteLookHungOnlyUntilTheFirstEnds(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		s.play(2*time.Second, on("poll", 100, waits(5*ms))) // clients catch up on old news
		polls := on("poll", 15, func(ctx context.Context, _ float64) error { return sleep(ctx, 30*time.Second) }).within(time.Minute)
		s.play(31*time.Second, polls)
		equal(t, "refused share", s.play(5*time.Minute, polls)[0].refusedShare(), 0)
	})
}
