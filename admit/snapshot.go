package admit

import "time"

// Snapshot is a guard's state at one moment. Every output reads it, so each
// figure is computed once. Counts are totals since the guard was made; every
// list is bounded and in a stable order; every name is valid UTF-8.
type Snapshot struct {
	Time   time.Time
	Guard  string
	Mode   Mode
	System Signals
	// Saturation is demand over capacity: 3 means that three times the capacity is needed.
	Saturation Saturation

	InFlight int
	Groups   []GroupState
	Routes   []RouteState
	// Tenants are the heaviest tenants of late, heaviest first.
	Tenants      []TenantState
	Refusals     []RefusalCount
	LimitChanges []ReasonCount
	// Events are the latest events, oldest first.
	Events []Event

	Rules       RulesState
	Outgoing    OutgoingState
	Degradation DegradationState
}

// Source adds its own state to a guard's snapshot.
type Source interface {
	Report(snapshot *Snapshot)
}

// Saturation is demand over capacity, by where the bottleneck is.
type Saturation struct {
	// Local is for this process's CPU. More instances lower it.
	Local float64
	// Downstream is for the fullest thing that requests wait on, by its last
	// learnt capacity, or 0 if none was ever full. More instances do not lower it.
	Downstream float64
}

// GroupState is a group of routes that queue together and share a cap.
type GroupState struct {
	// Name comes from a small fixed set and is reused after the group ends.
	Name string
	// Limit is the cap on requests in flight, or 0 while there is none.
	Limit             float64
	InFlight, Waiting int
	Routes            int
	// Latency and Baseline are the recent mean, and what it is with no queue.
	Latency, Baseline time.Duration
	// Throughput is successes a second.
	Throughput float64
	Saturation float64
	// Local says that the bottleneck is this process's CPU.
	Local bool
	// Workers says that the cap paces callers of Wait.
	Workers bool
	// RefusingSince is zero unless the group is overloaded.
	RefusingSince time.Time
}

// RouteState is one route. Each request is counted in exactly one of InFlight,
// Success, Overloaded, Ignored, Refused and Cancelled, or is waiting.
type RouteState struct {
	Name string
	// Group is the name of the group whose cap applies, or "".
	Group                        string
	InFlight                     int
	Success, Overloaded, Ignored uint64
	Refused                      uint64
	// Cancelled counts callers who gave up before they were admitted.
	Cancelled uint64
	// ShadowRefused counts admitted requests that enforcing would have refused.
	ShadowRefused uint64
	// Waited counts the requests that waited for a slot, and WaitTime sums their waits.
	Waited   uint64
	WaitTime time.Duration
	// Latency and Baseline are the recent mean, and what it is with no queue; 0 if unknown.
	Latency, Baseline time.Duration
}

// TenantState is one of the heaviest tenants.
type TenantState struct {
	Name string
	// Share is its part, 0 to 1, of recent requests that named a tenant.
	Share float64
	// RefusedShare is the part, 0 to 1, of its own recent requests that the gate refused.
	RefusedShare float64
}

// RefusalCount counts the refusals of one reason and priority.
type RefusalCount struct {
	Reason   Reason
	Priority Priority
	// Shadow marks refusals that were counted and not enforced.
	Shadow bool
	Count  uint64
}

// ReasonCount counts the changes of a cap that had one reason.
type ReasonCount struct {
	Reason string
	Count  uint64
}
