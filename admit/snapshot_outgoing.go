package admit

import "time"

// OutgoingState is the calls that this service makes.
type OutgoingState struct {
	Dependencies []DependencyState
	Breakers     []BreakerState
}

// DependencyState is one service that is called.
type DependencyState struct {
	Name string
	// Limit is the adaptive cap on calls in flight, or 0 while there is none.
	Limit    float64
	InFlight int
	// Each attempt is counted once: it succeeded, failed, was pushed back by
	// the dependency, or was refused here and never sent.
	Success, Failed, PushedBack, Refused uint64
	Retries                              uint64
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
	InUse     bool
	Level     int
	Pinned    bool
	Features  []FeatureState
	Fallbacks []FallbackState
}

// FeatureState is one feature that a level or an operator can turn off.
type FeatureState struct {
	Name string
	// OffAt is the level that turns it off.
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
