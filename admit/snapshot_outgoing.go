package admit

import "time"

// OutgoingState is the calls that this service makes.
type OutgoingState struct {
	Dependencies []DependencyState
	Breakers     []BreakerState
}

// AddDependency adds a dependency. Snapshot.Settle sums those of one name.
func (o *OutgoingState) AddDependency(state DependencyState) {
	o.Dependencies = append(o.Dependencies, state)
}

// AddBreaker adds a breaker. Snapshot.Settle sums those of one name.
func (o *OutgoingState) AddBreaker(state BreakerState) { o.Breakers = append(o.Breakers, state) }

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
	// Shadow says that its rule is in shadow or its guard does not enforce. Refused then counts calls that went ahead.
	Shadow bool
}

// Refusing reports whether the breaker is turning calls away.
func (b *BreakerState) Refusing() bool { return b.State != "closed" && !b.Shadow }
