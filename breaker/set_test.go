package breaker_test

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/breaker"
)

func failOften(set *breaker.Set, instance, route string) {
	for range 20 {
		call, _ := set.Allow(instance, route)
		call.Done(errBroken)
	}
}

func TestScopes(t *testing.T) {
	for scope, want := range map[breaker.Scope][3]bool{
		breaker.PerInstance: {false, true, false},
		breaker.PerRoute:    {false, false, true},
		breaker.PerService:  {false, false, false},
	} {
		set, _ := breaker.NewSet(breaker.Settings{Scope: scope}, nil)
		failOften(set, "a", "list")
		var got [3]bool
		for i, call := range [][2]string{{"a", "list"}, {"b", "list"}, {"a", "show"}} {
			_, err := set.Allow(call[0], call[1])
			got[i] = err == nil
		}
		if got != want {
			t.Errorf("scope %d: the same call, another instance and another route pass: %v, want %v", scope, got, want)
		}
	}
}

func TestASetIsBoundedAndKeepsWhatIsInUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		set, _ := breaker.NewSet(breaker.Settings{Scope: breaker.PerRoute}, nil)
		failOften(set, "", "sick")
		for i := range 10_000 {
			_, _ = set.Allow("", strconv.Itoa(i))
		}
		var snapshot admit.Snapshot
		set.Report(&snapshot)
		if _, err := set.Allow("", "sick"); err == nil || len(snapshot.Outgoing.Breakers) != 256 {
			t.Fatalf("the sick route got %v, among %d breakers", err, len(snapshot.Outgoing.Breakers))
		}
		time.Sleep(time.Minute)
		failOften(set, "", "late")
		if _, err := set.Allow("", "late"); err == nil {
			t.Fatal("idle breakers made no room for a new route")
		}
	})
}

func TestASetOnAGuard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard, _ := headroom.New(headroom.WithoutSystem())
		defer guard.Close()
		set, _ := breaker.NewSet(breaker.Settings{Name: "routes", Scope: breaker.PerRoute, Probes: 1}, guard.Publish)
		guard.AddSource(set)
		var later *admit.Refusal
		laterRule := admit.CheckFunc(func(context.Context, *admit.Admission) *admit.Refusal { return later })
		if err := guard.SetPolicy(headroom.Policy{Checks: []admit.Check{set, laterRule}}); err != nil {
			t.Fatal(err)
		}
		do := func(route string, err error) error {
			return guard.Do(t.Context(), headroom.Request{Route: route}, func(context.Context) error { return err })
		}
		for range 20 {
			_ = do("sick", errBroken)
			_ = do("missing", headroom.Ignore(errBroken))
		}
		if err := do("sick", nil); !errors.Is(err, &admit.Refusal{Reason: admit.ReasonBreakerOpen, Rule: "routes sick"}) {
			t.Fatalf("the failing route got %v", err)
		}
		if err := do("missing", nil); err != nil {
			t.Fatalf("a route with ignored errors got %v", err)
		}

		time.Sleep(10 * time.Second)
		later = &admit.Refusal{Reason: admit.ReasonRateLimit}
		_ = do("sick", nil)
		later = nil
		if err := do("sick", nil); err != nil {
			t.Fatalf("a probe that a later rule refused kept its slot: %v", err)
		}
		snapshot := guard.Snapshot()
		if got := snapshot.Outgoing.Breakers[1]; got.State != "closed" || got.Trips != 1 || got.Refused != 1 {
			t.Errorf("got %+v", got)
		}
		if got, want := snapshot.Events[0].Message, "breaker routes sick closed -> open: 20 of 20 calls failed"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
