package quota

import "github.com/headroom/headroom/quota/internal/meter"

// Store counts limits for a whole fleet. Package redisquota provides one.
type Store = meter.Store

// Sharing is how a limit with a Store is counted.
type Sharing = meter.Sharing

// The ways of sharing.
const (
	// Auto leases a rate of 1,000/s or more if it can, and is otherwise exact.
	Auto = meter.Auto
	// Exact has the store decide each request.
	Exact = meter.Exact
	// Leased takes units from the store in batches and spends them here. A sliding
	// log, a weighted window and a limit that delays requests cannot be leased.
	Leased = meter.Leased
)

// Failure is what a limit does while its Store is down.
type Failure = meter.Failure

// The failure policies.
const (
	// LocalShare enforces this instance's part of the rate, learnt from its part of recent traffic.
	LocalShare = meter.LocalShare
	// AllowAll refuses nothing.
	AllowAll = meter.AllowAll
	// RefuseAll admits nothing.
	RefuseAll = meter.RefuseAll
)
