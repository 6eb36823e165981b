package headroom_test

import (
	"testing"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/internal/guardtest"
)

func TestShadowCountsAnOverloadAndRefusesAndDelaysNothing(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		orders := on("orders", 600, make(pool, 4).holds(20*ms)).within(time.Minute)
		s.play(2*time.Second, orders.at(100))
		equal(t, "counted in the calm", guardtest.Route(s.Guard, "orders").ShadowRefused, 0)
		surge := s.play(8*time.Second, orders)[0]
		equal(t, "refused share", surge.refusedShare(), 0)
		route := guardtest.Route(s.Guard, "orders")
		equal(t, "requests that waited", route.Waited, 0)
		between(t, "share counted, where enforcing refuses two thirds", float64(route.ShadowRefused)/float64(surge.offered), 0.55, 0.7)
	}, headroom.WithMode(headroom.Shadow))
}

func TestShadowPassesChecksDelaysMaximumsAndWorkers(t *testing.T) {
	for name, c := range map[string]struct {
		option  headroom.Option
		counted admit.RefusalCount
	}{
		"a check":   {headroom.WithChecks(delaying(time.Hour), refusingFor(time.Hour)), admit.RefusalCount{Reason: "maintenance", Shadow: true, Count: 20}},
		"a maximum": {headroom.WithMaxLimit(3), admit.RefusalCount{Reason: "overload", Shadow: true, Count: 7}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, s *service) {
				for range 10 {
					equal(t, "a request", call(t.Context(), s.Acquire, headroom.Request{}).state(), "admitted")
					equal(t, "a worker", call(t.Context(), s.Wait, job).state(), "admitted")
				}
				equal(t, "count", s.Snapshot().Refusals[0], c.counted)
			}, headroom.WithMode(headroom.Shadow), c.option)
		})
	}
}

func TestShadowRefundsWhatEnforcingWould(t *testing.T) {
	var taken ledger
	simulate(t, func(t *testing.T, s *service) {
		equal(t, "the request", s.try(headroom.Request{}), "admitted")
		equal(t, "the earlier check", taken.String(), "1 held, 1 refunded, 0 released")
	}, headroom.WithMode(headroom.Shadow), headroom.WithChecks(&taken, refusingFor(0)))
}

func TestOffDecidesAndCountsNothing(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		before := s.hold(headroom.Request{Route: "before"})
		s.SetPolicy(headroom.Policy{Checks: []headroom.Check{refusingFor(0)}})
		s.SetMode(headroom.Off)
		during := s.hold(headroom.Request{Route: "during"})
		before.Done(nil)
		s.SetMode(headroom.Enforce)
		during.Done(nil)
		equal(t, "routes", len(s.Snapshot().Routes), 1)
		s.SetPolicy(headroom.Policy{})
		s.expectFree(1)
	}, headroom.WithMaxLimit(1))
}

// waitersOfEveryKind needs a guard with a maximum of 1.
func (s *service) waitersOfEveryKind() map[string]*caller {
	ctx := s.t.Context()
	s.hold(headroom.Request{})
	waiters := map[string]*caller{"a request over the cap": call(ctx, s.Acquire, headroom.Request{})}
	_, waiters["a worker over the cap"] = s.fillCap(ctx)
	s.SetPolicy(headroom.Policy{Checks: []headroom.Check{delaying(time.Hour)}})
	waiters["a request that a check delays"] = call(ctx, s.Acquire, headroom.Request{})
	s.SetPolicy(headroom.Policy{Checks: []headroom.Check{refusingFor(time.Hour)}})
	waiters["a worker that a check refuses"] = call(ctx, s.Wait, job)
	for name, waiter := range waiters {
		equal(s.t, name, waiter.state(), "waiting")
	}
	return waiters
}

func TestLeavingEnforceAdmitsEveryoneWhoWaits(t *testing.T) {
	for _, mode := range []headroom.Mode{headroom.Shadow, headroom.Off} {
		t.Run(mode.String(), func(t *testing.T) {
			simulate(t, func(t *testing.T, s *service) {
				waiters := s.waitersOfEveryKind()
				s.SetMode(mode)
				equal(t, "Mode", s.Mode(), mode)
				for name, waiter := range waiters {
					equal(t, name, waiter.state(), "admitted")
				}
			}, headroom.WithMaxLimit(1))
		})
	}
}

func TestEnforcingTakesHoldInTheMiddleOfAnOverload(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		orders := s.overload("orders")
		s.play(2*time.Second, orders)
		s.SetMode(headroom.Enforce)
		s.play(3*time.Second, orders)
		atLeast(t, "goodput, of 200", s.play(3*time.Second, orders)[0].goodput(100*ms), 180)
	}, headroom.WithMode(headroom.Shadow))
}

// expectWorkersCapped has a backlog run in shadow mode, on a pool that orders overload, and then enforces.
func expectWorkersCapped(t *testing.T, request headroom.Request) {
	simulate(t, func(t *testing.T, s *service) {
		query := s.overload("orders").work
		for range 200 {
			permit, _ := s.Wait(t.Context(), request)
			s.requests.Go(func() { permit.Done(query(t.Context(), 1)) })
		}
		s.requests.Wait()
		s.SetMode(headroom.Enforce)
		if limit := s.Limit(request.Route); limit < 1 {
			t.Fatalf("the cap is %d, so a worker loop would never pause", limit)
		}
		s.consume(10*time.Second, request, query)
		between(t, "cap on a pool of 4", s.Limit(request.Route), 2, 9)
	}, headroom.WithMode(headroom.Shadow))
}

func TestWorkersThatBeganInShadowFindTheirCapWhenEnforced(t *testing.T) { expectWorkersCapped(t, job) }

func TestWorkersOnARouteThatWasOverloadedInShadowFindTheirCap(t *testing.T) {
	expectWorkersCapped(t, headroom.Request{Route: "orders"})
}
