package adaptive

import (
	"time"

	"github.com/headroom/headroom/admit"
)

// Algorithm is a law that moves one cap. The gate makes one for each group of
// routes that it caps, and calls it under its lock: Update must be quick and
// must not call the gate. If it panics, the cap stays and an event says so.
type Algorithm interface {
	// Update returns the cap for the next round. The gate keeps the cap's
	// fraction and holds it within Settings.MinLimit and MaxLimit.
	Update(sample Sample) Change
}

// Sample is one round of a capped group: about one latency, and enough requests for a mean.
type Sample struct {
	// Limit is the cap in force and InFlight the mean number under it.
	Limit, InFlight float64
	// Latency is the mean of the round's successes. Baseline is what the same
	// requests take with no queue, as the gate's probes found it.
	Latency, Baseline time.Duration
	// Jitter is the delay that timers and the scheduler add with no overload.
	Jitter time.Duration
	// Throughput is successes a second.
	Throughput float64
	// Successes and Drops count the requests that ended well and that ended overloaded.
	Successes, Drops int
	// CPU is the share in use, 0 to 1, of the container's CPU. Throttling by a quota reads as 1.
	CPU admit.Reading
	// StartingUp says that a cap on workers has met no queue yet, and that Baseline is still rough.
	StartingUp bool
}

// Change is an algorithm's answer.
type Change struct {
	Limit float64
	// Reason is a short name from a fixed set. It becomes a metric label.
	Reason string
}
