package headroom_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/internal/guardtest"
	"github.com/headroom/headroom/systemguard"
)

// ledger is a check that takes something for each request and counts what comes back.
type ledger struct{ held, refunded, released atomic.Int64 }

func (l *ledger) Check(_ context.Context, admission *headroom.Admission) *headroom.Refusal {
	l.held.Add(1)
	admission.Hold(l, 0, 1)
	return nil
}

func (l *ledger) Refund(_, units int64)           { l.refunded.Add(units) }
func (l *ledger) Release(int64, headroom.Outcome) { l.released.Add(1) }

func (l *ledger) String() string {
	return fmt.Sprintf("%d held, %d refunded, %d released", l.held.Load(), l.refunded.Load(), l.released.Load())
}

func refusingFor(retryAfter time.Duration) headroom.Check {
	return headroom.CheckFunc(func(context.Context, *headroom.Admission) *headroom.Refusal {
		return &headroom.Refusal{Reason: "maintenance", RetryAfter: retryAfter}
	})
}

// changing is a check that changes the admission and lets it pass.
func changing(change func(*headroom.Admission)) headroom.Check {
	return headroom.CheckFunc(func(_ context.Context, admission *headroom.Admission) *headroom.Refusal {
		change(admission)
		return nil
	})
}

func delaying(delay time.Duration) headroom.Check {
	return changing(func(admission *headroom.Admission) { admission.Delay = delay })
}

func TestChecksRunInOrderUntilOneRefuses(t *testing.T) {
	var ran []string
	named := func(name string) headroom.Check {
		return changing(func(*headroom.Admission) { ran = append(ran, name) })
	}
	simulate(t, func(t *testing.T, s *service) {
		equal(t, "SetPolicy", s.SetPolicy(headroom.Policy{Checks: []headroom.Check{named("rule")}}), nil)
		equal(t, "the request", s.try(headroom.Request{Priority: headroom.Critical}), "maintenance")
		equal(t, "checks that ran", strings.Join(ran, " "), "rule first second")
		equal(t, "count", s.Snapshot().Refusals[0], admit.RefusalCount{Reason: "maintenance", Priority: headroom.Critical, Count: 1})
	}, headroom.WithChecks(named("first")), headroom.WithChecks(named("second"), refusingFor(0), named("never")))
}

func TestWorkThatNeverBeginsIsRefunded(t *testing.T) {
	panicking := changing(func(*headroom.Admission) { panic("in a check") })
	for name, c := range map[string]struct {
		later headroom.Check
		want  string
	}{
		"a later check refuses":       {refusingFor(0), "maintenance"},
		"a later check panics":        {panicking, "in a check"},
		"the gate refuses":            {delaying(0), "overload"},
		"the caller leaves in a wait": {delaying(time.Hour), "context deadline exceeded"},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, s *service) {
				var taken ledger
				full := s.hold(headroom.Request{})
				s.SetPolicy(headroom.Policy{Checks: []headroom.Check{&taken, c.later}})
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				var err error
				if value := panicOf(func() { _, err = s.Acquire(ctx, headroom.Request{}) }); value != nil {
					err = fmt.Errorf("%v", value)
				}
				equal(t, "result", describe(err), c.want)
				equal(t, "the earlier check", taken.String(), "1 held, 1 refunded, 0 released")
				full.Done(nil)
				s.SetPolicy(headroom.Policy{})
				s.expectFree(1)
			}, headroom.WithMaxLimit(1))
		})
	}
}

func TestASystemCeilingRefundsTheChecksBeforeIt(t *testing.T) {
	var taken ledger
	guard := guardtest.New(t, headroom.WithChecks(&taken), headroom.WithCeilings(systemguard.Ceilings{InFlight: 1}))
	stream, _ := guard.Acquire(t.Context(), headroom.Request{})
	_, err := guard.Acquire(t.Context(), headroom.Request{})
	equal(t, "the second request", describe(err), "system")
	equal(t, "the check", taken.String(), "2 held, 1 refunded, 0 released")

	stream.Detach()
	_, err = guard.Acquire(t.Context(), headroom.Request{})
	equal(t, "once the first has detached", describe(err), "admitted")
	stream.Done(nil)
	_, err = guard.Acquire(t.Context(), headroom.Request{})
	equal(t, "once it has ended, which frees nothing more", describe(err), "system")
}

func TestAPermitFinishesAgainstTheChecksThatAdmittedIt(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		var old, current ledger
		s.SetPolicy(headroom.Policy{Checks: []headroom.Check{&old}})
		permit := s.hold(headroom.Request{})
		s.SetPolicy(headroom.Policy{Checks: []headroom.Check{&current}})
		permit.Done(nil)
		equal(t, "the old check", old.String(), "1 held, 0 refunded, 1 released")
		equal(t, "the new check", current.String(), "0 held, 0 refunded, 0 released")
	})
}

func TestACheckCanRelabelOrExemptARequest(t *testing.T) {
	quota := admit.Quota{Rule: "per-user", Limit: 10, Remaining: 9}
	label := changing(func(admission *headroom.Admission) {
		if admission.Exempt = admission.Request.Route == "health"; admission.Request.Route == "checkout" {
			admission.Request.Priority, admission.Quota = headroom.Critical, quota
		}
	})
	var later ledger
	simulate(t, func(t *testing.T, s *service) {
		checkout := s.hold(headroom.Request{Route: "checkout"})
		request, exempt := checkout.Checked(headroom.Request{Route: "checkout"})
		equal(t, "priority", request.Priority, headroom.Critical)
		equal(t, "exempt", exempt, false)
		equal(t, "quota", checkout.Quota(), quota)

		health := s.hold(headroom.Request{Route: "health"})
		_, exempt = health.Checked(headroom.Request{Route: "health"})
		equal(t, "exempt with the cap full", exempt, true)
		health.Done(nil)
		checkout.Done(nil)
		equal(t, "the later check", later.String(), "1 held, 0 refunded, 1 released")
		equal(t, "routes with samples", strings.Join(guardtest.RouteNames(s.Guard), " "), "checkout")
		equal(t, "quota of the next request", s.hold(headroom.Request{}).Quota(), admit.Quota{})
	}, headroom.WithMaxLimit(1), headroom.WithChecks(label, &later))
}

func TestAChecksDelayIsServedInFullAndIsNoLatency(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		start := time.Now()
		time.AfterFunc(30*ms, func() { s.SetPolicy(headroom.Policy{}) })
		equal(t, "Do", s.Do(t.Context(), headroom.Request{}, func(ctx context.Context) error { return sleep(ctx, 10*ms) }), nil)
		equal(t, "time taken", time.Since(start), 110*ms)
		equal(t, "latency", guardtest.Route(s.Guard, "").Latency.Round(ms), 10*ms)
	}, headroom.WithChecks(delaying(100*ms)))
}
