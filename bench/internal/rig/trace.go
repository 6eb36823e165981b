package rig

import (
	"fmt"
	"slices"
	"time"

	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/bench/internal/limiter"
	"github.com/headroom/headroom/bench/internal/scenario"
	"github.com/headroom/headroom/internal/load"
)

// Step is the resolution of a run's timeline.
const Step = 100 * time.Millisecond

// Trace is what the server saw of its limiters.
type Trace struct {
	Samples []Sample
	Events  []Event
}

// Sample is the limiters' state at one moment, summed over a fleet.
type Sample struct {
	At            time.Duration
	Cap           float64
	InFlight      int
	ShadowRefused uint64
	// Saturation is the fleet's mean.
	Saturation admit.Saturation
	// Groups are the first guard's.
	Groups []admit.GroupState `json:",omitempty"`
}

// Event is one of Headroom's events.
type Event struct {
	At      time.Duration
	Message string
}

func watch(start time.Time, limiters []limiter.Limiter, stop <-chan struct{}) (trace Trace) {
	time.Sleep(time.Until(start))
	ticker := time.NewTicker(Step)
	defer ticker.Stop()
	for {
		select {
		case <-stop:
			return trace
		case <-ticker.C:
			trace.sample(start, limiters)
		}
	}
}

func (t *Trace) sample(start time.Time, limiters []limiter.Limiter) {
	sample := Sample{At: time.Since(start)}
	for i, guard := range limiters {
		state := guard.State()
		sample.Cap += state.Cap
		sample.InFlight += state.Snapshot.InFlight
		sample.Saturation.Local += state.Snapshot.Saturation.Local / float64(len(limiters))
		sample.Saturation.Downstream += state.Snapshot.Saturation.Downstream / float64(len(limiters))
		for _, route := range state.Snapshot.Routes {
			sample.ShadowRefused += route.ShadowRefused
		}
		if i == 0 {
			sample.Groups = state.Snapshot.Groups
		}
		for _, event := range state.Events {
			message := fmt.Sprintf("%s [%s] %s", event.Subject, event.Reason, event.Message)
			if len(limiters) > 1 {
				message = fmt.Sprintf("guard %d: %s", i, message)
			}
			t.Events = append(t.Events, Event{event.Time.Sub(start), message})
		}
	}
	t.Samples = append(t.Samples, sample)
}

// between returns the mean saturation, and the count of shadow refusals, in a stretch of the run.
func (t *Trace) between(from, to time.Duration) (saturation admit.Saturation, shadowRefused uint64) {
	var before uint64
	var count float64
	for _, sample := range t.Samples {
		// A sample is taken just after the moment that it stands for.
		switch at := sample.At.Truncate(Step); {
		case at <= from:
			before = sample.ShadowRefused
		case at <= to:
			count++
			saturation.Local += (sample.Saturation.Local - saturation.Local) / count
			saturation.Downstream += (sample.Saturation.Downstream - saturation.Downstream) / count
			shadowRefused = sample.ShadowRefused - before
		}
	}
	return saturation, shadowRefused
}

// Bucket is the requests that were due in one Step.
type Bucket struct {
	Offered, OnTime, Refused int
	// P50 and P99 are over those not refused.
	P50, P99 time.Duration
}

func timeline(s scenario.Scenario, results []load.Result) []Bucket {
	buckets := make([]Bucket, (s.Length()+Step-1)/Step)
	latencies := make([][]time.Duration, len(buckets))
	for _, result := range results {
		i := min(int(result.Due/Step), len(buckets)-1)
		buckets[i].Offered++
		if result.OnTime(s.PhaseAt(result.Due).Classes[result.Kind].Target) {
			buckets[i].OnTime++
		}
		if result.Outcome == load.Refused {
			buckets[i].Refused++
		} else {
			latencies[i] = append(latencies[i], result.Latency)
		}
	}
	for i, list := range latencies {
		slices.Sort(list)
		buckets[i].P50, buckets[i].P99 = load.Quantile(list, 0.5), load.Quantile(list, 0.99)
	}
	return buckets
}
