package headroom_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/internal/guardtest"
)

func TestWaitersGoByPriorityAndThenNewestFirst(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		holder := s.hold(headroom.Request{})
		var order []string
		for _, request := range []headroom.Request{
			{Route: "critical", Priority: headroom.Critical}, {Route: "old"}, {Route: "new"},
			{Route: "sheddable", Priority: headroom.Sheddable}, {Route: "above-critical", Priority: 100},
		} {
			s.requests.Go(func() {
				s.Do(t.Context(), request, func(context.Context) error { order = append(order, request.Route); return nil })
			})
			time.Sleep(ms)
		}
		holder.Done(nil)
		s.requests.Wait()
		equal(t, "order", strings.Join(order, " "), "above-critical critical new old sheddable")
	}, headroom.WithMaxLimit(1))
}

func TestAFullQueueRefusesItsLowestPriorityAtOnce(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		s.hold(headroom.Request{})
		critical := call(t.Context(), s.Acquire, headroom.Request{Priority: headroom.Critical})
		sheddable := call(t.Context(), s.Acquire, headroom.Request{Priority: headroom.Sheddable})
		for range 100 {
			call(t.Context(), s.Acquire, headroom.Request{})
		}
		equal(t, "the sheddable waiter", sheddable.state(), "overload")
		equal(t, "the critical waiter", critical.state(), "waiting")
		atMost(t, "waiters", s.Snapshot().Groups[0].Waiting, 10)
		time.Sleep(time.Second)
		equal(t, "the critical waiter a second later", critical.state(), "overload")
	}, headroom.WithMaxLimit(1))
}

func TestAWaiterIsRefusedBeforeItsDeadline(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		s.play(time.Second, on("get", 20, waits(10*ms)))
		s.requests.Wait()
		s.hold(headroom.Request{})
		ctx, cancel := context.WithTimeout(t.Context(), 20*ms)
		defer cancel()
		_, err := s.Acquire(ctx, headroom.Request{Route: "get"})
		equal(t, "result", describe(err), "deadline")
		equal(t, "the context", ctx.Err(), nil)
	}, headroom.WithMaxLimit(1))
}

func TestACallerThatHasLeftIsNotAdmitted(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		equal(t, "Do", s.Do(ctx, headroom.Request{}, func(context.Context) error { return errFailed }), context.Canceled)
		equal(t, "cancelled", guardtest.Route(s.Guard, "").Cancelled, 1)
	})
}

func TestALoweredMaximumAbortsNothing(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		var held []headroom.Permit
		for range 8 {
			held = append(held, s.hold(headroom.Request{}))
		}
		var policy headroom.Policy
		policy.Gate.MaxLimit = 5
		equal(t, "SetPolicy", s.SetPolicy(policy), nil)
		for i, permit := range held {
			equal(t, "admitted", s.try(headroom.Request{}) == "admitted", len(held)-i < 5)
			permit.Finish(headroom.OutcomeIgnored)
		}
		s.expectFree(5)
		equal(t, "SetPolicy", s.SetPolicy(headroom.Policy{}), nil)
		s.expectFree(10)
	}, headroom.WithMaxLimit(10))
}
