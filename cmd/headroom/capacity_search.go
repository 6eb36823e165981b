package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/headroom/headroom/internal/load"
	"github.com/headroom/headroom/internal/pause"
)

const (
	lowestRate = 0.1
	// firstRate is the most that a search begins with.
	firstRate = 20
	// precision is the ratio of a failed rate to a passed one at which the search ends.
	precision = 1.05
	// confirmingSteps is the length of the last step, which outlasts a buffer or a burst allowance.
	confirmingSteps = 3
)

// searchEnd is why a search went no higher.
type searchEnd string

const (
	endService   searchEnd = "service"
	endGenerator searchEnd = "generator"
	endMaxRate   searchEnd = "max_rate"
	endMaxTime   searchEnd = "max_time"
	endUnwell    searchEnd = "no_recovery"
	endInterrupt searchEnd = "interrupt"
)

// capacitySearch doubles the rate until a step fails, bisects, tries the lowest
// failed rate a second time in case it was bad luck, and holds the answer for longer.
type capacitySearch struct {
	sender   load.Sender
	progress io.Writer
	// target is 0 until the idle latency settles it.
	target, step time.Duration
	maxRate      float64
	deadline     time.Time

	steps []capacityStep
}

// capacityFound is the outcome of a search.
type capacityFound struct {
	rate   float64
	end    searchEnd
	target time.Duration
	steps  []capacityStep
}

func (s *capacitySearch) run(ctx context.Context) (capacityFound, error) {
	idle, err := s.measureIdle(ctx)
	if err != nil {
		return capacityFound{}, err
	}
	fmt.Fprintf(s.progress, "Idle latency is %v. On time means a 2xx within %v.\n%s\n",
		idle.Round(10*time.Microsecond), s.target, capacityStepHeader)
	// A queue shows only over several latencies.
	s.step = max(s.step, 8*idle)
	end := s.climb(ctx, max(lowestRate, min(firstRate, 1/idle.Seconds(), s.maxRate)))
	passed, _ := s.bounds()
	if passed.Rate > 0 {
		return capacityFound{passed.goodput(), end, s.target, s.steps}, nil
	}
	switch end {
	case endInterrupt:
		return capacityFound{}, errors.New("interrupted before any rate had passed")
	case endMaxTime:
		return capacityFound{}, fmt.Errorf("time ran out before any rate had passed, at %v a step; raise --max-time", s.step.Round(time.Millisecond))
	}
	last := s.steps[len(s.steps)-1]
	return capacityFound{}, fmt.Errorf("no rate passed, down to %.3g a second (%s); check the service, or raise --target from %v",
		last.Rate, last.Verdict, s.target)
}

func (s *capacitySearch) climb(ctx context.Context, first float64) searchEnd {
	for {
		rate, length := s.next(first)
		passed, failed := s.bounds()
		switch {
		case rate == 0 && failed.Verdict == verdictGenerator:
			return endGenerator
		case rate == 0 && passed.Rate == s.maxRate:
			return endMaxRate
		case rate == 0:
			return endService
		case time.Until(s.deadline) < length+s.timeout():
			return endMaxTime
		}
		step := s.hold(ctx, rate, length)
		if ctx.Err() != nil {
			return endInterrupt
		}
		s.steps = append(s.steps, step)
		fmt.Fprintln(s.progress, step)
		if step.Verdict != verdictOK {
			if end := s.awaitRecovery(ctx); end != "" {
				return end
			}
		}
	}
}

// next returns the step to take, or a rate of 0 when the search is over.
func (s *capacitySearch) next(first float64) (rate float64, length time.Duration) {
	passed, failed := s.bounds()
	switch {
	case len(s.steps) == 0:
		return first, s.step
	case passed.Rate == 0 && failed.Rate/2 < lowestRate:
		return 0, 0
	case passed.Rate == 0:
		return failed.Rate / 2, s.step
	case failed.Rate == 0 && passed.Rate < s.maxRate:
		return min(2*passed.Rate, s.maxRate), s.step
	case failed.Rate > precision*passed.Rate:
		return math.Sqrt(passed.Rate * failed.Rate), s.step
	case failed.Rate > 0 && s.tries(failed.Rate) == 1:
		return failed.Rate, s.step
	case s.tries(passed.Rate) == 1:
		return passed.Rate, confirmingSteps * s.step
	}
	return 0, 0
}

// bounds returns the lowest rate that failed and the highest below it that
// passed, each by its latest try. One that does not exist has rate 0.
func (s *capacitySearch) bounds() (passed, failed capacityStep) {
	latest := map[float64]capacityStep{}
	for _, step := range s.steps {
		latest[step.Rate] = step
	}
	for _, step := range latest {
		if step.Verdict != verdictOK && (failed.Rate == 0 || step.Rate < failed.Rate) {
			failed = step
		}
	}
	for _, step := range latest {
		if step.Rate > passed.Rate && (failed.Rate == 0 || step.Rate < failed.Rate) {
			passed = step
		}
	}
	return passed, failed
}

func (s *capacitySearch) tries(rate float64) (count int) {
	for _, step := range s.steps {
		if step.Rate == rate {
			count++
		}
	}
	return count
}

func (s *capacitySearch) timeout() time.Duration { return max(time.Second, 2*s.target) }

// measureIdle returns the mean latency of lone requests, and settles the target.
func (s *capacitySearch) measureIdle(ctx context.Context) (time.Duration, error) {
	const most, fewest = 20, 3
	var latencies []time.Duration
	var sum time.Duration
	for begun := time.Now(); len(latencies) <= most && (len(latencies) <= fewest || time.Since(begun) < s.step/2); {
		result := s.probe(ctx, time.Until(s.deadline))
		if result.Outcome != load.Succeeded && len(latencies) < 2 || ctx.Err() != nil {
			return 0, explainFailure(ctx, result)
		} else if result.Outcome != load.Succeeded {
			break
		}
		// The first request also pays for a connection and for cold caches.
		if latencies = append(latencies, result.Latency); len(latencies) > 1 {
			sum += result.Latency
		}
		gap := time.Duration(float64(time.Second)/min(firstRate, s.maxRate)) - result.Latency
		if gap >= time.Until(s.deadline) {
			return 0, errors.New("time ran out while lone requests were being timed; raise --max-time or --max-rate")
		}
		pause.For(ctx, gap)
	}
	mean := max(sum/time.Duration(len(latencies)-1), time.Microsecond)
	if s.target == 0 {
		s.target = max(50*time.Millisecond, 5*mean, 2*slices.Max(latencies[1:])).Round(time.Millisecond)
	} else if fastest := slices.Min(latencies); fastest > s.target {
		return 0, fmt.Errorf("even a lone request takes %v, more than the target of %v; raise --target", fastest.Round(10*time.Microsecond), s.target)
	}
	return mean, nil
}

func explainFailure(ctx context.Context, result load.Result) error {
	switch {
	case ctx.Err() != nil:
		return errors.New("interrupted")
	case result.Outcome == load.TimedOut:
		return errors.New("a lone request got no reply within --max-time; check the URL and the service")
	case result.Err != nil:
		return fmt.Errorf("a lone request failed; check the URL and that the service is up: %w", result.Err)
	}
	advice := "check the URL, --method, --header and --body"
	if result.Outcome == load.Refused {
		advice = "the service is overloaded already, or a limit applies; lower --max-rate or lift the limit"
	} else if result.Status < http.StatusBadRequest {
		advice = "redirects are not followed, so give the final URL"
	}
	return fmt.Errorf("a lone request got %d %s, not a 2xx; %s", result.Status, http.StatusText(result.Status), advice)
}

// awaitRecovery sends lone requests until the service has worked off a failed
// step. It returns "" once it has, or else why the search must end.
func (s *capacitySearch) awaitRecovery(ctx context.Context) searchEnd {
	patience := time.Now().Add(max(5*s.step, 3*s.timeout()))
	for gap := s.step / 10; ; gap = min(2*gap, s.step) {
		pause.For(ctx, min(gap, time.Until(s.deadline)))
		switch {
		case ctx.Err() != nil:
			return endInterrupt
		case time.Until(s.deadline) < s.timeout():
			return endMaxTime
		case time.Now().After(patience):
			return endUnwell
		case s.probe(ctx, s.timeout()).OnTime(s.target):
			return ""
		}
	}
}

// probe sends one request. It is Unsent if ctx has ended.
func (s *capacitySearch) probe(ctx context.Context, timeout time.Duration) load.Result {
	result := load.Result{Outcome: load.Unsent}
	plan := load.Plan{Start: time.Now(), Arrivals: slices.Values([]load.Arrival{{}}), Timeout: timeout}
	load.Run(ctx, plan, s.sender, func(r load.Result) { result = r })
	return result
}
