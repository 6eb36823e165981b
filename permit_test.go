package headroom_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/internal/guardtest"
)

func TestPanicsReachTheCallerAndFreeTheirSlots(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		for i := range 3 {
			value := panicOf(func() { s.Do(t.Context(), headroom.Request{}, func(context.Context) error { panic(i) }) })
			equal(t, "recovered", value, any(i))
		}
		s.requests.Go(func() {
			s.Do(t.Context(), headroom.Request{}, func(context.Context) error { runtime.Goexit(); return nil })
		})
		s.requests.Wait()
		equal(t, "ignored", guardtest.Route(s.Guard, "").Ignored, 4)
		s.expectFree(2)
	}, headroom.WithMaxLimit(2))
}

func TestAnObserverThatPanicsLeaksNoSlot(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		remove := s.Observe(func(context.Context, admit.Decision) { panic("in an observer") })
		equal(t, "recovered", panicOf(func() { s.hold(headroom.Request{}) }), "in an observer")
		remove()
		s.expectFree(1)
	}, headroom.WithMaxLimit(1))
}

func TestAFinishedPermitFreesNobodyElsesSlot(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		stale := []headroom.Permit{{}}
		for range 20 { // so that some slot is reused, though the pool may drop any one
			permit := s.hold(headroom.Request{})
			for _, old := range stale {
				old.Detach()
				old.Idle()
				old.Pause()
				old.Done(errFailed)
				old.Finish(headroom.OutcomeOverloaded)
			}
			second := call(t.Context(), s.Acquire, headroom.Request{})
			equal(t, "a second request", second.state(), "waiting")
			permit.Done(nil)
			equal(t, "the second request then", second.state(), "admitted")
			second.permit.Done(nil)
			stale = append(stale, permit, second.permit)
		}
		equal(t, "successes", guardtest.Route(s.Guard, "").Success, 40)
		s.expectFree(1)
	}, headroom.WithMaxLimit(1))
}

func TestAWaiterCancelledAsItsSlotArrivesLeaksNothing(t *testing.T) {
	simulate(t, func(_ *testing.T, s *service) { s.cancelAtHandOff(5000) }, headroom.WithMaxLimit(1))
}

// cancelAtHandOff cancels a waiter just before or just after the only slot is freed for it.
func (s *service) cancelAtHandOff(rounds uint64) {
	t := s.t
	var admitted, cancelled uint64
	for i := range rounds {
		holder := s.hold(headroom.Request{})
		ctx, cancel := context.WithCancel(t.Context())
		waiter := call(ctx, s.Acquire, headroom.Request{Route: "waiter"})
		if i%2 == 0 {
			cancel()
		}
		if i%4 == 0 {
			runtime.Gosched()
		}
		holder.Finish(headroom.OutcomeIgnored)
		cancel()
		if <-waiter.decided; waiter.err == nil {
			admitted++
		} else if errors.Is(waiter.err, context.Canceled) {
			cancelled++
		}
		waiter.permit.Finish(headroom.OutcomeIgnored)
	}
	route := guardtest.Route(s.Guard, "waiter")
	equal(t, "waiters decided", admitted+cancelled, rounds)
	equal(t, "counted as admitted", route.Ignored, admitted)
	equal(t, "counted as cancelled", route.Cancelled, cancelled)
	atLeast(t, "the rarer result", min(admitted, cancelled), 1)
	s.expectFree(1)
}

func TestErrorsMapToOutcomes(t *testing.T) {
	errBusy := errors.New("busy")
	classifier := headroom.WithClassifier(func(err error) headroom.Outcome {
		if errors.Is(err, errBusy) {
			return headroom.OutcomeOverloaded
		}
		return admit.Classify(err)
	})
	outcomes := guardtest.NewOutcomes()
	simulate(t, func(t *testing.T, s *service) {
		for _, c := range []struct {
			err  error
			want headroom.Outcome
		}{
			{nil, headroom.OutcomeSuccess},
			{headroom.Overloaded(nil), headroom.OutcomeSuccess},
			{headroom.Ignore(nil), headroom.OutcomeSuccess},
			{errFailed, headroom.OutcomeFailed},
			{fmt.Errorf("query: %w", headroom.Overloaded(errFailed)), headroom.OutcomeOverloaded},
			{errBusy, headroom.OutcomeOverloaded},
			{headroom.Ignore(errBusy), headroom.OutcomeIgnored},
			{context.DeadlineExceeded, headroom.OutcomeIgnored}, // it had hardly run
		} {
			equal(t, "Do", s.Do(t.Context(), headroom.Request{}, func(context.Context) error { return c.err }), c.err)
			equal(t, fmt.Sprint("outcome of ", c.err), <-outcomes, c.want)
		}
	}, classifier, headroom.WithChecks(outcomes))
}

func TestATimeoutFarPastTheBaselineIsOverloadWhateverItsError(t *testing.T) {
	for name, err := range map[string]error{"the context's": context.DeadlineExceeded, "a driver's own": errFailed} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, s *service) {
				s.play(time.Second, on("get", 100, waits(10*ms)))
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				defer cancel()
				s.Do(ctx, headroom.Request{Route: "get"}, func(ctx context.Context) error { <-ctx.Done(); return err })
				equal(t, "overloaded", guardtest.Route(s.Guard, "get").Overloaded, 1)
			})
		})
	}
}

func TestDetachFreesTheSlotAndEndsTheSample(t *testing.T) {
	for name, c := range map[string]struct {
		detach  func(headroom.Permit)
		latency time.Duration
	}{"Detach": {headroom.Permit.Detach, 10 * ms}, "Idle": {headroom.Permit.Idle, 0}} {
		t.Run(name, func(t *testing.T) {
			var bulkhead ledger
			simulate(t, func(t *testing.T, s *service) {
				var streams []headroom.Permit
				for range 50 {
					permit := s.hold(headroom.Request{Route: "stream"})
					time.Sleep(10 * ms)
					c.detach(permit)
					streams = append(streams, permit)
				}
				time.Sleep(time.Hour)
				equal(t, "streams in flight", s.Snapshot().InFlight, 50)
				equal(t, "the check", bulkhead.String(), "50 held, 0 refunded, 0 released")
				equal(t, "a unary call", s.try(headroom.Request{}), "admitted")
				for _, permit := range streams {
					c.detach(permit)
					permit.Done(nil)
				}
				route := guardtest.Route(s.Guard, "stream")
				equal(t, "successes", route.Success, 50)
				equal(t, "latency", route.Latency.Round(ms), c.latency)
				s.expectFree(10)
			}, headroom.WithMaxLimit(10), headroom.WithChecks(&bulkhead))
		})
	}
}

func TestPausedTimeIsNoLatencyAndHoldsNoSlot(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		upload := s.hold(headroom.Request{Route: "upload"})
		upload.Resume() // with no Pause before it
		time.Sleep(ms)
		upload.Pause()
		upload.Pause()
		time.Sleep(time.Minute)
		upload.Resume()
		time.Sleep(time.Minute)
		equal(t, "another request, with one pause still open", s.try(headroom.Request{}), "admitted")
		upload.Resume()
		time.Sleep(99 * ms)
		upload.Done(nil)
		equal(t, "latency", guardtest.Route(s.Guard, "upload").Latency.Round(ms), 100*ms)
		s.expectFree(1)
	}, headroom.WithMaxLimit(1))
}

func TestCopiesOfAPermitMayRaceToFinishIt(t *testing.T) {
	var taken ledger
	simulate(t, func(t *testing.T, s *service) {
		for range 500 {
			permit := s.hold(headroom.Request{})
			var users sync.WaitGroup
			for _, use := range []func(){permit.Pause, permit.Resume, permit.Detach, func() { permit.Done(nil) }, func() { permit.Done(nil) }} {
				users.Go(use)
			}
			users.Wait()
		}
		equal(t, "the check", taken.String(), "500 held, 0 refunded, 500 released")
		s.expectFree(1)
	}, headroom.WithMaxLimit(1), headroom.WithChecks(&taken))
}
