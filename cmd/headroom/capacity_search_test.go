package main

import (
	"context"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headroom/headroom/internal/load"
)

// modelService answers on virtual time. It returns how long a request takes, and how it ends.
type modelService func(now time.Time) (time.Duration, load.Outcome)

func (m modelService) Send(call load.Call) {
	latency, outcome := m(time.Now())
	if left := time.Until(call.Deadline()); latency > left {
		latency, outcome = left, load.TimedOut
	}
	var err error
	if outcome == load.Unsent {
		err = syscall.EMFILE
	}
	time.AfterFunc(latency, func() { call.Finish(outcome, 0, err) })
}

// modelPool queues without bound, and works on a request even after its client has gone.
func modelPool(slots int, hold time.Duration, sigma float64) modelService {
	random, freeAt := rand.New(rand.NewPCG(uint64(slots), 1)), make([]time.Time, slots)
	return func(now time.Time) (time.Duration, load.Outcome) {
		begin := slices.MinFunc(freeAt, time.Time.Compare)
		slot := slices.Index(freeAt, begin)
		if begin.Before(now) {
			begin = now
		}
		freeAt[slot] = begin.Add(time.Duration(float64(hold) * math.Exp(sigma*random.NormFloat64()-sigma*sigma/2)))
		return freeAt[slot].Sub(now), load.Succeeded
	}
}

// modelBucket answers at once, with the outcome beyond for what exceeds a rate and a burst.
func modelBucket(rate, burst float64, beyond load.Outcome) modelService {
	var tokens float64
	var last time.Time
	return func(now time.Time) (time.Duration, load.Outcome) {
		if tokens, last = min(burst, tokens+rate*now.Sub(last).Seconds()), now; tokens < 1 {
			return time.Millisecond, beyond
		}
		tokens--
		return time.Millisecond, load.Succeeded
	}
}

const searchTime = 85 * time.Second

func searchOf(sender load.Sender) *capacitySearch {
	return &capacitySearch{sender: sender, progress: io.Discard, step: 3 * time.Second, maxRate: 20_000, deadline: time.Now().Add(searchTime)}
}

func TestCapacityIsWithinATenthOfTheTruth(t *testing.T) {
	const ms = time.Millisecond
	cases := []struct {
		name    string
		service modelService
		target  time.Duration
		truth   float64
	}{
		{"small pool", modelPool(3, 20*ms, 0.3), 0, 150},
		{"one slot", modelPool(1, 100*ms, 0), 0, 10},
		{"below the first rate", modelPool(1, 300*ms, 0.1), 0, 3.33},
		{"fast", modelPool(2, ms, 0.3), 0, 2000},
		{"wide and uneven", modelPool(60, 200*ms, 0.8), 0, 300},
		{"a target that hides the queue", modelPool(8, 20*ms, 0.3), 3 * time.Second, 400},
		{"rate limit with a burst", modelBucket(100, 50, load.Refused), 0, 100},
		{"errors", modelBucket(250, 5, load.Failed), 0, 250},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				search, start := searchOf(c.service), time.Now()
				search.target = c.target
				found, err := search.run(t.Context())
				t.Log(found.rate, found.end, time.Since(start))
				if err != nil || math.Abs(found.rate/c.truth-1) > 0.1 || found.end != endService || time.Since(start) > searchTime {
					t.Errorf("found %+v, %v in %v; want %v", found, err, time.Since(start), c.truth)
				}
			})
		})
	}
}

func TestCapacityIsNotFooledByOnePause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, resume := modelPool(8, 20*time.Millisecond, 0.3), time.Now().Add(9*time.Second)
		found, err := searchOf(modelService(func(now time.Time) (time.Duration, load.Outcome) {
			if left := resume.Sub(now); left > 0 && left < time.Second {
				return left, load.Succeeded
			}
			return pool(now)
		})).run(t.Context())
		if err != nil || found.rate < 360 || found.steps[2].Verdict != verdictLate {
			t.Errorf("found %+v, %v; want about 400 after a late third step", found, err)
		}
	})
}

type slowSender struct{ load.Sender }

func (s slowSender) Send(call load.Call) {
	time.Sleep(2 * time.Millisecond)
	s.Sender.Send(call)
}

func TestCapacitySaysWhatEndedTheSearch(t *testing.T) {
	roomy := func() modelService { return modelBucket(1e6, 1e6, load.Refused) }
	cases := []struct {
		name   string
		change func(*capacitySearch, context.CancelFunc)
		want   searchEnd
	}{
		{"ceiling on rate", func(s *capacitySearch, _ context.CancelFunc) { s.maxRate = 70 }, endMaxRate},
		{"ceiling on time", func(s *capacitySearch, _ context.CancelFunc) { s.deadline = time.Now().Add(12 * time.Second) }, endMaxTime},
		{"interrupt", func(_ *capacitySearch, cancel context.CancelFunc) { time.AfterFunc(9*time.Second, cancel) }, endInterrupt},
		{"slow generator", func(s *capacitySearch, _ context.CancelFunc) { s.sender = slowSender{s.sender} }, endGenerator},
		{"no sockets", func(s *capacitySearch, _ context.CancelFunc) { s.sender = modelBucket(100, 5, load.Unsent) }, endGenerator},
		{"crash", func(s *capacitySearch, _ context.CancelFunc) {
			left := 300
			s.sender = modelService(func(time.Time) (time.Duration, load.Outcome) {
				if left--; left < 0 {
					return time.Hour, load.Failed
				}
				return time.Millisecond, load.Succeeded
			})
		}, endUnwell},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				search := searchOf(roomy())
				c.change(search, cancel)
				found, err := search.run(ctx)
				if err != nil || found.end != c.want || found.end.note() == "" || time.Now().After(search.deadline) {
					t.Errorf("found %+v, %v; want the end %q in time", found, err, c.want)
				}
				if slices.ContainsFunc(found.steps, func(step capacityStep) bool { return step.Rate > search.maxRate }) {
					t.Errorf("went above the ceiling: %+v", found.steps)
				}
			})
		})
	}
}

func TestCapacityBacksOffAsSoonAsTheServiceHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		search := searchOf(modelService(func(time.Time) (time.Duration, load.Outcome) { return time.Hour, load.Succeeded }))
		search.target = 50 * time.Millisecond
		if step := search.hold(t.Context(), 1000, 3*time.Second); step.Verdict != verdictLate || step.Sent > 210 {
			t.Errorf("got %+v; want a late step that ends after about 200 of its 3,000 requests", step)
		}
	})
}

func TestCapacityRejectsATargetThatNoRequestMeets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		search := searchOf(modelPool(1, 100*time.Millisecond, 0))
		search.target = 50 * time.Millisecond
		if _, err := search.run(t.Context()); err == nil || !strings.Contains(err.Error(), "raise --target") {
			t.Errorf("got %v", err)
		}
	})
}

func TestCapacityKeepsToItsTimeAtTheLowestRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		search := searchOf(modelPool(1, time.Millisecond, 0))
		search.maxRate, search.deadline = lowestRate, time.Now().Add(5*time.Second)
		if _, err := search.run(t.Context()); err == nil || !strings.Contains(err.Error(), "raise --max-time") || time.Now().After(search.deadline) {
			t.Errorf("got %v, with %v left", err, time.Until(search.deadline))
		}
	})
}
