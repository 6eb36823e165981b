package headroom_test

import (
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/adaptive"
	"github.com/headroom/headroom/internal/guardtest"
	"github.com/headroom/headroom/systemguard"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func expectProblem(t *testing.T, err error, problem, fix string) {
	t.Helper()
	if err == nil || !strings.HasPrefix(err.Error(), "headroom: ") || !strings.Contains(err.Error(), problem) || !strings.Contains(err.Error(), fix) {
		t.Errorf("got %v, want an error with %q and %q", err, problem, fix)
	}
}

func TestABadOptionIsNamedWithItsFix(t *testing.T) {
	options := func(options ...headroom.Option) []headroom.Option { return options }
	for _, c := range []struct {
		options      []headroom.Option
		problem, fix string
	}{
		{options(nil), "an option is nil", "leave it out"},
		{options(headroom.WithName("")), "WithName", "pass a name"},
		{options(headroom.WithName("\xff")), "WithName", "UTF-8"},
		{options(headroom.WithMode(7)), "WithMode is 7", "Enforce, Shadow or Off"},
		{options(headroom.WithAlgorithm(nil)), "Algorithm is nil", "bbr.New"},
		{options(headroom.WithAlgorithm(func() adaptive.Algorithm { return nil })), "WithAlgorithm returns nil", "bbr.New"},
		{options(headroom.WithMinLimit(-1)), "MinLimit is -1", "1 or more"},
		{options(headroom.WithMaxLimit(-1)), "MaxLimit is -1", "1 or more"},
		{options(headroom.WithMinLimit(5), headroom.WithMaxLimit(4)), "MinLimit is 5, above MaxLimit 4", "lower the first"},
		{options(headroom.WithLatencyTarget(-time.Second)), "LatencyTarget is -1s", "above 0"},
		{options(headroom.WithCeilings(systemguard.Ceilings{CPU: 80})), "CPU ceiling is 80", "0.8 for 80%"},
		{options(headroom.WithCeilings(systemguard.Ceilings{CPU: 0.8}), headroom.WithoutSystem()), "WithCeilings", "leave one of them out"},
		{options(headroom.WithChecks(nil)), "WithChecks", "leave it out"},
		{options(headroom.WithClassifier(nil)), "WithClassifier", "pass a function"},
	} {
		guard, err := headroom.New(c.options...)
		expectProblem(t, err, c.problem, c.fix)
		if guard != nil {
			guard.Close()
			t.Errorf("%s: got a guard", c.problem)
		}
	}
}

func TestABadPolicyChangesNothing(t *testing.T) {
	refusing := []headroom.Check{refusingFor(0)}
	for _, c := range []struct {
		option       headroom.Option
		policy       headroom.Policy
		problem, fix string
	}{
		{headroom.WithMinLimit(5), headroom.Policy{Checks: refusing, Gate: adaptive.Settings{MaxLimit: 1}}, "MinLimit is 5", "raise the second"},
		{headroom.WithName("a"), headroom.Policy{Checks: refusing, Gate: adaptive.Settings{MaxLimit: 1}, Ceilings: systemguard.Ceilings{Memory: 90}}, "Memory ceiling is 90", "0.9"},
		{headroom.WithoutSystem(), headroom.Policy{Checks: refusing, Ceilings: systemguard.Ceilings{CPU: 0.5}}, "WithoutSystem", "leave one of them out"},
		{headroom.WithName("a"), headroom.Policy{Checks: []headroom.Check{nil}}, "nil check", "leave it out"},
	} {
		guard := guardtest.New(t, c.option)
		expectProblem(t, guard.SetPolicy(c.policy), c.problem, c.fix)
		_, err := guard.Acquire(t.Context(), headroom.Request{})
		equal(t, "a request", err, nil)
		equal(t, "cap", guard.Limit(""), 0)
	}
}

func TestAReloadKeepsWhatWasLearnt(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		orders := s.overload("orders")
		limit := s.Limit("orders")
		equal(t, "SetPolicy", s.SetPolicy(headroom.Policy{}), nil)
		between(t, "cap", s.Limit("orders"), max(limit-1, 1), limit+1)
		atLeast(t, "goodput, of 200", s.play(time.Second, orders)[0].goodput(100*ms), 170)
	})
}

func TestCloseEndsEveryWaitAndLeavesPermitsSafe(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		running := s.hold(headroom.Request{Route: "stream"})
		running.Detach()
		waiters := s.waitersOfEveryKind()
		s.Close()
		s.Close()
		for name, waiter := range waiters {
			equal(t, name, waiter.state(), "closed")
		}
		running.Done(nil)
		equal(t, "successes", guardtest.Route(s.Guard, "stream").Success, 1)

		s.SetMode(headroom.Enforce)
		equal(t, "a later request", s.try(headroom.Request{}), "admitted")
		equal(t, "a later message", call(t.Context(), s.Pace, job).state(), "admitted")
		equal(t, "a later worker", call(t.Context(), s.Wait, job).state(), "closed")
	}, headroom.WithMaxLimit(1))
}

func TestCloseLeavesNoGoroutine(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	guard, _ := headroom.New()
	guard.Close()
	guard.Close()
}

func TestAGuardWithoutSystemStartsNoGoroutine(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	guardtest.New(t, headroom.WithoutSystem())
}

func TestTwoGuardsShareNothing(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		other := guardtest.New(t, headroom.WithoutSystem(), headroom.WithName("other"))
		s.overload("orders")
		s.SetMode(headroom.Shadow)
		snapshot := other.Snapshot()
		equal(t, "name", snapshot.Guard, "other")
		equal(t, "mode", snapshot.Mode, headroom.Enforce)
		equal(t, "routes, groups, events and refusals", len(snapshot.Routes)+len(snapshot.Groups)+len(snapshot.Events)+len(snapshot.Refusals), 0)
	})
}
