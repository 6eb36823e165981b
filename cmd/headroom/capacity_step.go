package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/headroom/headroom/internal/load"
)

const (
	// toleratedMisses is the share of a step that may be late, refused or failed: one pause must not fail a rate.
	toleratedMisses = 0.05
	// toleratedGrowth is how fast latency may rise, in seconds a second. A queue grows at the
	// share by which the rate exceeds capacity, long before it makes anything late.
	toleratedGrowth = 0.02
	// toleratedLag is how far the generator may fall behind before a failure is its own.
	toleratedLag = 20 * time.Millisecond
)

// verdict is how a step went.
type verdict string

const (
	verdictOK        verdict = "ok"
	verdictLate      verdict = "late"
	verdictRefused   verdict = "refused"
	verdictErrors    verdict = "errors"
	verdictQueueing  verdict = "queueing"
	verdictGenerator verdict = "generator"
)

// capacityStep is the result of holding one rate.
type capacityStep struct {
	Rate    float64 `json:"rate_per_second"`
	Sent    int     `json:"sent"`
	OnTime  int     `json:"on_time"`
	Refused int     `json:"refused"`
	Failed  int     `json:"failed"`
	// P50 and P99 are over the requests that succeeded or timed out.
	P50     float64 `json:"p50_seconds"`
	P99     float64 `json:"p99_seconds"`
	Verdict verdict `json:"verdict"`
}

// goodput is the requests a second that were on time.
func (s capacityStep) goodput() float64 { return s.Rate * float64(s.OnTime) / float64(s.Sent) }

const capacityStepHeader = "   rate/s  on time  refused   failed   p50 ms   p99 ms"

func (s capacityStep) String() string {
	percent := func(count int) float64 { return 100 * float64(count) / float64(s.Sent) }
	return fmt.Sprintf("%9.1f %7.1f%% %7.1f%% %7.1f%% %8.1f %8.1f  %s",
		s.Rate, percent(s.OnTime), percent(s.Refused), percent(s.Failed), 1000*s.P50, 1000*s.P99, s.Verdict)
}

// hold sends at a rate for a time, or until too many requests have missed the
// target. Arrivals are evenly spaced: random ones would measure their own luck.
func (s *capacitySearch) hold(ctx context.Context, rate float64, length time.Duration) capacityStep {
	planned := int(math.Ceil(rate * length.Seconds()))
	var onTime, missed atomic.Int64
	start := time.Now()
	arrivals := func(yield func(load.Arrival) bool) {
		for i := range planned {
			// Requests that hang have no result yet, but are known to be late.
			overdue := min(float64(i), rate*(time.Since(start)-s.target).Seconds()) - float64(onTime.Load())
			if max(overdue, float64(missed.Load())) > toleratedMisses*float64(planned)+1 {
				return
			}
			if !yield(load.Arrival{Due: time.Duration(float64(i) / rate * float64(time.Second))}) {
				return
			}
		}
	}
	var results []load.Result
	load.Run(ctx, load.Plan{Start: start, Arrivals: arrivals, Timeout: s.timeout()}, s.sender, func(result load.Result) {
		if results = append(results, result); result.OnTime(s.target) {
			onTime.Add(1)
		} else {
			missed.Add(1)
		}
	})
	return judgeStep(rate, s.target, results, len(results) < planned)
}

func judgeStep(rate float64, target time.Duration, results []load.Result, cutShort bool) capacityStep {
	step := capacityStep{Rate: rate, Sent: len(results)}
	var answered []load.Result
	var unsent, lagging int
	for _, result := range results {
		switch result.Outcome {
		case load.Refused:
			step.Refused++
		case load.Failed:
			step.Failed++
		case load.Unsent:
			unsent++
		case load.Succeeded, load.TimedOut:
			answered = append(answered, result)
		}
		if result.OnTime(target) {
			step.OnTime++
		}
		if result.Lag > min(toleratedLag, target/2) {
			lagging++
		}
	}
	latencies := sortedLatencies(answered)
	step.P50, step.P99 = load.Quantile(latencies, 0.5).Seconds(), load.Quantile(latencies, 0.99).Seconds()

	late, tolerated := len(answered)-step.OnTime, int(toleratedMisses*float64(step.Sent))
	missedFew := !cutShort && step.Sent-step.OnTime <= tolerated
	switch {
	case missedFew && !queueGrew(answered):
		step.Verdict = verdictOK
	case unsent > 0 || lagging > tolerated && lagging > (step.Sent-step.OnTime)/2:
		step.Verdict = verdictGenerator
	case missedFew:
		step.Verdict = verdictQueueing
	case late >= max(step.Refused, step.Failed):
		step.Verdict = verdictLate
	case step.Refused >= step.Failed:
		step.Verdict = verdictRefused
	default:
		step.Verdict = verdictErrors
	}
	return step
}

// queueGrew compares the median latency of a step's first and last thirds.
func queueGrew(results []load.Result) bool {
	third := len(results) / 3
	if third == 0 {
		return false
	}
	slices.SortFunc(results, func(a, b load.Result) int { return cmp.Compare(a.Due, b.Due) })
	first, last := sortedLatencies(results[:third]), sortedLatencies(results[len(results)-third:])
	growth := (load.Quantile(last, 0.5) - load.Quantile(first, 0.5)).Seconds()
	apart := (results[len(results)-third].Due - results[0].Due).Seconds()
	// The standard error of a difference of two medians is about 1.3 interquartile ranges over the root of n.
	noise := 1.3 * (load.Quantile(first, 0.75) - load.Quantile(first, 0.25)).Seconds() / math.Sqrt(float64(third))
	return growth > toleratedGrowth*apart && growth > 3*noise
}

func sortedLatencies(results []load.Result) []time.Duration {
	latencies := make([]time.Duration, len(results))
	for i, result := range results {
		latencies[i] = result.Latency
	}
	slices.Sort(latencies)
	return latencies
}
