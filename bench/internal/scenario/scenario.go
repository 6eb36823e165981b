// Package scenario defines the loads that limiters are scored on, and the score.
package scenario

import (
	"iter"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/headroom/headroom/internal/load"
)

// Timeout is when a client hangs up.
const Timeout = time.Second

// Scenario is a service and the load on it.
type Scenario struct {
	Name   string
	Phases []Phase
	GRPC   bool
	// Guards is how many separate limiters stand before the same pools. 0 means 1.
	Guards int
	// Burst is how many requests arrive at once. 0 means 1.
	Burst int
	// Polls and Uploads are how many clients make one long poll or slow upload after another.
	Polls, Uploads int
	// Streams is how many gRPC streams one more client sends messages on. A message is the work of the first class.
	Streams int
}

// Phase is a stretch of time in which nothing changes.
type Phase struct {
	Length time.Duration
	// Calm marks a first phase that is not scored.
	Calm bool
	// Rate is in requests a second; for a CPU-bound scenario, in multiples of its capacity.
	Rate float64
	// Classes has the same routes in the same order in every phase.
	Classes []Class
	// Slots is the size of each pool.
	Slots []int
	// Spinners is how many background goroutines burn CPU.
	Spinners int
	// StreamRate is the messages offered on all streams, in multiples of the CPU's capacity.
	StreamRate float64
}

// Class is one kind of request.
type Class struct {
	Route string
	// Share is its part of the arrivals.
	Share  float64
	Target time.Duration

	// CPU is spent half before and half after any waiting.
	CPU time.Duration
	// Wait is the mean of a sleep that needs no slot.
	Wait time.Duration
	// Hold is the mean time for which it keeps a slot of the pool with index Pool.
	Hold time.Duration
	Pool int
	// Sigma spreads Wait and Hold. 0 means DefaultSigma.
	Sigma float64
	// RoundTrips is how many calls of RoundTrip each it makes to another process.
	RoundTrips int

	Critical bool
	Tenant   string
	// Quiet marks a tenant that asks for less than its fair share.
	Quiet bool
}

// Constants of every scenario.
const (
	DefaultSigma = 0.3
	RoundTrip    = 2 * time.Millisecond
)

// CPUBound reports whether the CPU is the bottleneck, so that rates are multiples of its capacity.
func (s Scenario) CPUBound() bool { return s.Phases[0].Classes[0].CPU > 0 }

// NeedsMachine reports whether a run uses so much CPU that no other may run beside it.
func (s Scenario) NeedsMachine() bool {
	return s.CPUBound() || slices.ContainsFunc(s.Phases, func(p Phase) bool { return p.Spinners > 0 })
}

// Calm is the time before scoring begins.
func (s Scenario) Calm() time.Duration {
	if s.Phases[0].Calm {
		return s.Phases[0].Length
	}
	return 0
}

// Length is the time of the whole run.
func (s Scenario) Length() (length time.Duration) {
	for _, phase := range s.Phases {
		length += phase.Length
	}
	return length
}

// PhaseAt returns the phase in force at a time since the start.
func (s Scenario) PhaseAt(at time.Duration) *Phase {
	for i := range s.Phases {
		if at -= s.Phases[i].Length; at < 0 {
			return &s.Phases[i]
		}
	}
	return &s.Phases[len(s.Phases)-1]
}

// Resized returns the scenario with other lengths of calm and of scored time,
// whose phases keep their proportions. A length of 0 stays as it is.
func (s Scenario) Resized(calm, scored time.Duration) Scenario {
	scale := float64(scored) / float64(s.Length()-s.Calm())
	s.Phases = slices.Clone(s.Phases)
	for i, phase := range s.Phases {
		if phase.Calm && calm > 0 {
			s.Phases[i].Length = calm
		} else if !phase.Calm && scored > 0 {
			s.Phases[i].Length = time.Duration(float64(phase.Length) * scale).Round(time.Millisecond)
		}
	}
	return s
}

// Arrivals returns the seeded schedule. An arrival's kind is the index of its class.
func (s Scenario) Arrivals(seed uint64, cpuCapacity float64) iter.Seq[load.Arrival] {
	return func(yield func(load.Arrival) bool) {
		random := rand.New(rand.NewPCG(seed, 0))
		burst := max(s.Burst, 1)
		var from time.Duration
		for _, phase := range s.Phases {
			rate := phase.Rate / float64(burst)
			if s.CPUBound() {
				rate *= cpuCapacity
			}
			for arrival := range load.Poisson(random, rate, from, from+phase.Length) {
				for range burst {
					if arrival.Kind = phase.pick(random.Float64()); !yield(arrival) {
						return
					}
				}
			}
			from += phase.Length
		}
	}
}

func (p *Phase) pick(draw float64) int {
	for i := range p.Classes {
		if draw -= p.Classes[i].Share; draw < 0 {
			return i
		}
	}
	return len(p.Classes) - 1
}
