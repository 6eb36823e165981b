package sim

import "github.com/headroom/headroom/admit"

// Result is what the clients saw in the scored time.
type Result struct {
	// Score is the slot time of on-time requests over the most that could have been served.
	Score float64
	Tally
	Routes []Tally
	// Slices divides the run, calm included, into equal parts.
	Slices []Slice
}

// Tally counts attempts by how they ended.
type Tally struct {
	Offered, OnTime, Late, Refused, TimedOut int
	// Shadowed counts those that shadow mode would have refused.
	Shadowed int
}

// RefusedShare is the part of the attempts that was refused.
func (t Tally) RefusedShare() float64 { return float64(t.Refused) / float64(max(t.Offered, 1)) }

// OnTimeShare is the part of the attempts that succeeded on time.
func (t Tally) OnTimeShare() float64 { return float64(t.OnTime) / float64(max(t.Offered, 1)) }

// Slice is the attempts that began in one part of a run.
type Slice struct {
	Start float64
	Tally
	// Latencies are those of the successes, if Options.Detail is set.
	Latencies []float64
	// State is the first instance's at the end of the slice, if Options.Detail is set.
	State admit.Snapshot

	// demand is the slot time asked of each pool, with routes that need none last.
	demand []float64
}

func (r *run) score() float64 {
	var ideal float64
	for _, slice := range r.result.Slices {
		if slice.Start < -r.width/2 {
			continue
		}
		for i, demand := range slice.demand {
			if i < len(r.Pools) {
				if capacity := r.Pools[i].Slots(slice.Start+r.width/2) * r.width; capacity < demand || r.Backlog {
					demand = capacity
				}
			}
			ideal += demand
		}
	}
	return r.served / ideal
}
