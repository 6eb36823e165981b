// Package guardtest has what the tests of the adapters need to make a guard and read it.
package guardtest

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
)

// New returns a guard that is closed when the test ends.
func New(t testing.TB, options ...headroom.Option) *headroom.Guard {
	t.Helper()
	guard, err := headroom.New(options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(guard.Close)
	return guard
}

// Refusing has a guard refuse every request.
func Refusing(refusal *headroom.Refusal) headroom.Option {
	return headroom.WithChecks(headroom.CheckFunc(func(context.Context, *headroom.Admission) *headroom.Refusal { return refusal }))
}

// Route returns the state of a route, which is zero if the guard has not seen it.
func Route(guard *headroom.Guard, name string) admit.RouteState {
	for _, route := range guard.Snapshot().Routes {
		if route.Name == name {
			return route
		}
	}
	return admit.RouteState{}
}

// RouteNames returns the names of the routes that the guard has seen, sorted.
func RouteNames(guard *headroom.Guard) []string {
	var names []string
	for _, route := range guard.Snapshot().Routes {
		names = append(names, route.Name)
	}
	slices.Sort(names)
	return names
}

// Await waits until holds returns true, and fails the test if that takes a minute.
func Await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

// AwaitIdle waits until no request is in flight.
func AwaitIdle(t testing.TB, guard *headroom.Guard) {
	t.Helper()
	Await(t, "nothing is in flight", func() bool { return guard.Snapshot().InFlight == 0 })
}

// Outcomes is a check that receives how each request ended, as a breaker would.
type Outcomes chan headroom.Outcome

// NewOutcomes returns an Outcomes with room for 100 that are not read yet.
func NewOutcomes() Outcomes { return make(Outcomes, 100) }

// Check admits every request.
func (o Outcomes) Check(_ context.Context, admission *headroom.Admission) *headroom.Refusal {
	admission.Hold(o, 0, 1)
	return nil
}

// Refund does nothing.
func (o Outcomes) Refund(_, _ int64) {}

// Release sends the outcome.
func (o Outcomes) Release(_ int64, outcome headroom.Outcome) { o <- outcome }
