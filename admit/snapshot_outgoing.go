package admit

import (
	"cmp"
	"slices"
	"time"
)

// OutgoingState is the calls that this service makes.
type OutgoingState struct {
	Dependencies []DependencyState
	Breakers     []BreakerState
}

// AddDependency adds a dependency in order of name, or sums it with one of the same name.
func (o *OutgoingState) AddDependency(state DependencyState) {
	sum := named(&o.Dependencies, state.Name, func(d *DependencyState) *string { return &d.Name })
	sum.Limit += state.Limit
	sum.InFlight += state.InFlight
	sum.Success += state.Success
	sum.Failed += state.Failed
	sum.PushedBack += state.PushedBack
	sum.Refused += state.Refused
	sum.Cancelled += state.Cancelled
	sum.ShadowRefused += state.ShadowRefused
	sum.Retries += state.Retries
	sum.Throttle = max(sum.Throttle, state.Throttle)
	sum.Latency = max(sum.Latency, state.Latency)
}

// AddBreaker adds a breaker in order of name, or sums it with one of the same
// name. The sum is closed only if both are.
func (o *OutgoingState) AddBreaker(state BreakerState) {
	sum := named(&o.Breakers, state.Name, func(b *BreakerState) *string { return &b.Name })
	if sum.State == "" || sum.State == "closed" {
		sum.State, sum.Since = state.State, state.Since
	}
	sum.Trips += state.Trips
	sum.Refused += state.Refused
}

// AddFallback adds a fallback in order of name, or sums it with one of the same name.
func (d *DegradationState) AddFallback(state FallbackState) {
	sum := named(&d.Fallbacks, state.Name, func(f *FallbackState) *string { return &f.Name })
	sum.Cached += state.Cached
	sum.Static += state.Static
}

// named finds or inserts the item of a name in a sorted list. Names become
// metric labels, which must not repeat.
func named[T any](list *[]T, name string, nameOf func(*T) *string) *T {
	i, found := slices.BinarySearchFunc(*list, name, func(item T, name string) int { return cmp.Compare(*nameOf(&item), name) })
	if !found {
		var item T
		*nameOf(&item) = name
		*list = slices.Insert(*list, i, item)
	}
	return &(*list)[i]
}

// DependencyState is one service that is called.
type DependencyState struct {
	Name string
	// Limit is the adaptive cap on calls in flight, or 0 while there is none.
	Limit    float64
	InFlight int
	// Each attempt is counted once: it succeeded, failed, was pushed back by
	// the dependency, was refused here and never sent, or its caller gave up.
	Success, Failed, PushedBack, Refused, Cancelled uint64
	// ShadowRefused counts attempts that were sent and that enforcing would have refused.
	ShadowRefused uint64
	// Retries counts the attempts that were not their call's first.
	Retries uint64
	// Latency is the recent mean of the successes, or 0 if unknown.
	Latency time.Duration
	// Throttle is the share of calls, 0 to 1, that is held back because the dependency refuses.
	Throttle float64
}

// BreakerState is one circuit breaker.
type BreakerState struct {
	Name string
	// State is "closed", "open" or "half_open".
	State          string
	Since          time.Time
	Trips, Refused uint64
}

// DegradationState is the degradation level, its features and the fallbacks.
type DegradationState struct {
	// InUse says that levels are set up.
	InUse  bool
	Level  int
	Pinned bool
	// Load is the saturation that the level follows.
	Load      float64
	Features  []FeatureState
	Fallbacks []FallbackState
}

// FeatureState is one feature that a level or an operator can turn off.
type FeatureState struct {
	Name string
	// OffAt is the level that turns it off, or 0 if none does.
	OffAt int
	On    bool
	// Overridden says that an operator's switch decides, not the level.
	Overridden bool
}

// FallbackState counts the degraded answers of one fallback.
type FallbackState struct {
	Name           string
	Cached, Static uint64
}
