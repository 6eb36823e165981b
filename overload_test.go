package headroom_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/internal/guardtest"
)

func TestAFullPoolIsShedAndOtherRoutesAreNot(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		orders, pages := on("orders", 750, make(pool, 10).holds(40*ms)), on("pages", 100, waits(100*ms))
		s.play(3*time.Second, orders.at(100), pages)
		surge := s.play(6*time.Second, orders, pages)
		atLeast(t, "goodput, of 250", surge[0].goodput(200*ms), 225)
		equal(t, "bystanders on time", surge[1].onTimeShare(500*ms), 1)
		between(t, "cap on a pool of 10", s.Limit("orders"), 3, 25)
		equal(t, "cap on the bystanders", s.Limit("pages"), 0)

		s.play(time.Second, orders.at(100))
		equal(t, "refused share after the surge", s.play(4*time.Second, orders.at(100))[0].refusedShare(), 0)
	})
}

func TestARefusalSaysWhyAndWhenToRetry(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		orders := s.overload("orders")
		s.start(time.Second, orders)
		var err error
		for try := 0; try < 30 && err == nil; try++ {
			err = s.Do(t.Context(), orders.Request, func(ctx context.Context) error { return orders.work(ctx, 1) })
		}
		refusal, ok := errors.AsType[*headroom.Refusal](err)
		if !ok || !errors.Is(err, headroom.ErrRefused) {
			t.Fatalf("got %v, want a refusal", err)
		}
		equal(t, "reason", refusal.Reason, "overload")
		equal(t, "rule", refusal.Rule, guardtest.Route(s.Guard, "orders").Group)
		between(t, "retry delay", refusal.RetryAfter, ms, 5*time.Second)
	})
}

func TestTimeoutsWithFlatLatencyDriveTheCapToItsMinimum(t *testing.T) {
	for start, calm := range map[string]time.Duration{"cold": 0, "warm": 5 * time.Second} {
		t.Run(start, func(t *testing.T) {
			simulate(t, func(t *testing.T, s *service) {
				timesOut := on("get", 40, func(context.Context, float64) error {
					time.Sleep(5 * time.Second)
					return context.DeadlineExceeded
				}).within(time.Minute)
				s.play(calm, on("get", 40, waits(20*ms)))
				s.play(30*time.Second, timesOut)
				s.start(time.Minute, timesOut)
				for range 60 {
					if limit := s.Limit("get"); limit != 1 {
						t.Fatalf("the cap is %d, want 1", limit)
					}
					time.Sleep(time.Second)
				}
			})
		})
	}
}

func TestAHangIsCappedBeforeAnyCallEnds(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		s.play(2*time.Second, on("get", 200, waits(20*ms)))
		s.play(5*time.Second, on("get", 200, hangs).within(time.Minute))
		atMost(t, "hung calls, of 1,000 offered", s.Snapshot().InFlight, 100)
	})
}

func TestTrafficIsBackWithinTwoSecondsOfAnOutage(t *testing.T) {
	for name, timeout := range map[string]time.Duration{"callers that leave": time.Second, "calls that hang on": time.Minute} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, s *service) {
				healthy := on("get", 400, waits(50*ms))
				s.play(2*time.Second, healthy)
				s.play(8*time.Second, on("get", 400, hangs).within(timeout))
				atLeast(t, "cap in the outage", s.Limit("get"), 1)
				s.play(2*time.Second, healthy)
				atLeast(t, "share on time", s.play(time.Second, healthy)[0].onTimeShare(250*ms), 0.95)
			})
		})
	}
}

func TestCriticalRequestsPassAndSheddableOnesGoFirst(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		normal := on("orders", 250, make(pool, 6).holds(30*ms))
		critical, sheddable := normal.at(50), normal
		critical.Priority, sheddable.Priority = headroom.Critical, headroom.Sheddable
		s.play(3*time.Second, normal.at(100))
		s.play(time.Second, critical, normal, sheddable)
		surge := s.play(8*time.Second, critical, normal, sheddable)
		equal(t, "critical requests refused", surge[0].refusedShare(), 0)
		atLeast(t, "critical requests on time", surge[0].onTimeShare(150*ms), 0.99)
		atLeast(t, "normal goodput, of the 150 left", surge[1].goodput(150*ms), 125)
		atLeast(t, "sheddable requests refused", surge[2].refusedShare(), 0.9)
	})
}

func TestADeadlineThatCannotBeMetDoesNotStartUnderOverload(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		orders := s.overload("orders")
		s.start(time.Second, orders)
		ctx, cancel := context.WithTimeout(t.Context(), 2*ms)
		defer cancel()
		equal(t, "2 ms for 20 ms of work", call(ctx, s.Acquire, orders.Request).state(), "deadline")
	})
}

func TestEarlyRefusalOnlyTurnsAwayWhatTheGateWould(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		refusedEarly := func(request headroom.Request) (count int) {
			for range 100 {
				if time.Sleep(2 * ms); s.RefuseEarly(request) != nil {
					count++
				}
			}
			return count
		}
		equal(t, "before the overload", refusedEarly(headroom.Request{Route: "orders"}), 0)
		orders := s.overload("orders")
		s.start(time.Second, orders)
		atLeast(t, "under overload, of 100", refusedEarly(orders.Request), 20)
		equal(t, "critical", refusedEarly(headroom.Request{Route: "orders", Priority: headroom.Critical}), 0)
		equal(t, "another route", refusedEarly(headroom.Request{Route: "pages"}), 0)
		s.SetMode(headroom.Shadow)
		equal(t, "in shadow mode", refusedEarly(orders.Request), 0)
		s.requests.Wait()
		equal(t, "in flight", s.Snapshot().InFlight, 0)
	})
}

func TestLongCallsAreProtected(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		reports := on("report", 6, make(pool, 20).holds(10*time.Second)).within(2 * time.Minute)
		reports.sigma = 0.7
		equal(t, "refused share at half capacity", s.play(5*time.Minute, reports.at(1))[0].refusedShare(), 0)
		atLeast(t, "goodput, of 2", s.play(15*time.Minute, reports)[0].goodput(50*time.Second), 1.6)
	})
}

func TestErrorsMarkedOverloadedLowerTheCap(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		// This dependency has no queue: it turns away at once what its 10 slots cannot take.
		slots := make(pool, 10)
		calls := on("get", 750, func(ctx context.Context, size float64) error {
			select {
			case slots <- struct{}{}:
				defer func() { <-slots }()
				return waits(40*ms)(ctx, size)
			default:
				time.Sleep(ms)
				return headroom.Overloaded(errFailed)
			}
		})
		s.play(2*time.Second, calls.at(60))
		s.play(2*time.Second, calls)
		before := guardtest.Route(s.Guard, "get")
		surge := s.play(4*time.Second, calls)[0]
		after := guardtest.Route(s.Guard, "get")
		atLeast(t, "goodput, of 250", surge.goodput(time.Second), 175)
		atMost(t, "calls that the dependency turned away, of 2,000 too many", after.Overloaded-before.Overloaded, 1000)
	})
}
