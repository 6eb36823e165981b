package breaker_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/breaker"
)

var errBroken = errors.New("broken")

// circuit is a breaker under test, in virtual time.
type circuit struct {
	*breaker.Breaker
	t *testing.T
}

func timeline(t *testing.T, name string, settings breaker.Settings, steps func(c circuit)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			b, err := breaker.New(settings, nil)
			if err != nil {
				t.Fatal(err)
			}
			steps(circuit{b, t})
		})
	})
}

func (c circuit) calls(n int, err error) {
	c.t.Helper()
	for i := range n {
		if got := c.Do(func() error { return err }); !errors.Is(got, err) {
			c.t.Fatalf("call %d returned %v, want %v", i+1, got, err)
		}
	}
}

// start asks for n calls at once and returns those that were allowed.
func (c circuit) start(n int) (allowed []breaker.Call) {
	for range n {
		if call, err := c.Allow(); err == nil {
			allowed = append(allowed, call)
		}
	}
	return allowed
}

func (c circuit) wantAllowed(asked, want int) []breaker.Call {
	c.t.Helper()
	allowed := c.start(asked)
	if len(allowed) != want {
		c.t.Fatalf("%d of %d calls were allowed, want %d", len(allowed), asked, want)
	}
	return allowed
}

func (c circuit) want(state breaker.State) {
	c.t.Helper()
	if got := c.State(); got != state {
		c.t.Fatalf("the breaker is %v, want %v", got, state)
	}
}

func finish(calls []breaker.Call, result breaker.Result) {
	for i := range calls {
		calls[i].Finish(result)
	}
}

func TestErrorRatioOverCalls(t *testing.T) {
	settings := breaker.Settings{Threshold: 0.5, WindowCalls: 100, MinCalls: 20, OpenFor: 10 * time.Second, Probes: 5}
	timeline(t, "nothing trips below the minimum", settings, func(c circuit) {
		c.calls(19, errBroken)
		c.want(breaker.Closed)
		c.calls(1, errBroken)
		c.want(breaker.Open)
	})
	timeline(t, "a success can complete the minimum", settings, func(c circuit) {
		c.calls(19, errBroken)
		c.calls(1, nil)
		c.want(breaker.Open)
	})
	timeline(t, "reaching the threshold trips", settings, func(c circuit) {
		c.calls(5000, nil)
		c.calls(49, errBroken)
		c.want(breaker.Closed)
		c.calls(1, errBroken)
		time.Sleep(9900 * time.Millisecond)
		_, err := c.Allow()
		want := admit.Refusal{Reason: admit.ReasonBreakerOpen, Rule: "breaker", RetryAfter: 100 * time.Millisecond}
		if refusal, _ := errors.AsType[*admit.Refusal](err); refusal == nil || *refusal != want {
			c.t.Fatalf("got %v, want %v", err, &want)
		}
		time.Sleep(100 * time.Millisecond)
		probes := c.wantAllowed(6, 5)
		finish(probes[:2], breaker.Failure)
		finish(probes[2:4], breaker.Success)
		c.want(breaker.HalfOpen)
		finish(probes[4:], breaker.Success)
		c.calls(19, errBroken) // it closed with an empty window
		c.want(breaker.Closed)
	})
	timeline(t, "failed probes bring a full cool-down", settings, func(c circuit) {
		c.calls(20, errBroken)
		time.Sleep(10 * time.Second)
		c.calls(3, errBroken)
		time.Sleep(10*time.Second - 1)
		c.want(breaker.Open)
		time.Sleep(time.Nanosecond)
		c.want(breaker.HalfOpen)
	})
}

func TestErrorRatioOverTime(t *testing.T) {
	settings := breaker.Settings{Threshold: 0.3, Window: 10 * time.Second, MinCalls: 20, OpenFor: 15 * time.Second}
	for failures, want := range map[int]breaker.State{5: breaker.Closed, 6: breaker.Open} {
		timeline(t, want.String(), settings, func(c circuit) {
			c.calls(failures, errBroken)
			c.calls(20-failures, nil)
			c.want(want)
		})
	}
	timeline(t, "successes of an hour ago count for nothing", settings, func(c circuit) {
		c.calls(1000, nil)
		time.Sleep(time.Hour)
		c.calls(14, nil)
		c.calls(6, errBroken)
		c.want(breaker.Open)
	})
}

func TestSlowRatio(t *testing.T) {
	settings := breaker.Settings{Trigger: breaker.SlowRatio, Slow: 200 * time.Millisecond, MinCalls: 10, Probes: 1}
	timeline(t, "slow successes trip, and slow probes fail", settings, func(c circuit) {
		calls := c.start(10)
		time.Sleep(200 * time.Millisecond)
		finish(calls[:5], breaker.Success)
		time.Sleep(time.Millisecond)
		finish(calls[5:9], breaker.Success)
		c.want(breaker.Closed)
		finish(calls[9:], breaker.Success)
		c.want(breaker.Open)
		time.Sleep(10 * time.Second)
		probe := c.wantAllowed(2, 1)
		time.Sleep(201 * time.Millisecond)
		finish(probe, breaker.Success)
		c.want(breaker.Open)
	})
	timeline(t, "a caller that times its calls leaves a wait out", settings, func(c circuit) {
		calls := c.start(10)
		time.Sleep(time.Second)
		for i := range calls {
			calls[i].End(breaker.Ending{Took: 200 * time.Millisecond})
		}
		c.want(breaker.Closed)
	})
}

func TestErrorCount(t *testing.T) {
	settings := breaker.Settings{Trigger: breaker.ErrorCount, Threshold: 5, MinCalls: 5}
	timeline(t, "old errors leave the window", settings, func(c circuit) {
		c.calls(4, errBroken)
		time.Sleep(11 * time.Second)
		c.calls(1, errBroken)
		c.want(breaker.Closed)
		c.calls(4, errBroken)
		c.want(breaker.Open)
	})
}

func TestAbove(t *testing.T) {
	timeline(t, "a count", breaker.Settings{Trigger: breaker.ErrorCount, Threshold: 2, Above: true}, func(c circuit) {
		c.calls(2, errBroken)
		c.want(breaker.Closed)
		c.calls(1, errBroken)
		c.want(breaker.Open)
	})
	timeline(t, "zero", breaker.Settings{Above: true, MinCalls: 1}, func(c circuit) {
		c.calls(100, nil)
		c.calls(1, errBroken)
		c.want(breaker.Open)
	})
	allSlow := breaker.Settings{Trigger: breaker.SlowRatio, Slow: time.Millisecond, Threshold: 1, Above: true, MinCalls: 2}
	timeline(t, "every call is slow", allSlow, func(c circuit) {
		calls := c.start(2)
		time.Sleep(time.Second)
		finish(calls, breaker.Success)
		c.want(breaker.Open)
	})
}

func TestDefaults(t *testing.T) {
	timeline(t, "an outage shows through a window of successes", breaker.Settings{}, func(c circuit) {
		c.calls(100_000, nil)
		for range 4 {
			c.calls(1, errBroken)
			time.Sleep(250 * time.Millisecond)
		}
		c.want(breaker.Closed)
		c.calls(1, errBroken)
		c.want(breaker.Open)
	})
	timeline(t, "a burst of failures is no outage", breaker.Settings{}, func(c circuit) {
		for range 10 {
			c.calls(1000, nil)
			c.calls(100, errBroken)
			time.Sleep(3 * time.Second)
		}
		c.want(breaker.Closed)
	})
	for _, gap := range []time.Duration{time.Millisecond, 20 * time.Millisecond, time.Second} {
		timeline(t, "2% errors every "+gap.String(), breaker.Settings{}, func(c circuit) {
			random := rand.New(rand.NewPCG(1, uint64(gap)))
			for range 20_000 {
				if time.Sleep(gap); random.Float64() < 0.02 {
					c.calls(1, errBroken)
				} else {
					c.calls(1, nil)
				}
			}
		})
	}
}

func TestTheOnlyProbeIsLost(t *testing.T) {
	for name, lose := range map[string]func(c circuit){
		"cancelled": func(c circuit) { c.calls(1, context.Canceled) },
		"ignored":   func(c circuit) { c.calls(1, headroom.Ignore(errBroken)) },
		"refused":   func(c circuit) { c.calls(1, &admit.Refusal{Reason: admit.ReasonRateLimit}) },
		"hangs": func(c circuit) {
			c.wantAllowed(2, 1)
			time.Sleep(10 * time.Second)
		},
		"panics": func(c circuit) {
			defer func() {
				if recover() == nil {
					c.t.Error("the panic was swallowed")
				}
				c.want(breaker.Open)
				time.Sleep(10 * time.Second)
			}()
			_ = c.Do(func() error { panic("boom") })
		},
	} {
		timeline(t, name, breaker.Settings{Probes: 1}, func(c circuit) {
			c.calls(20, errBroken)
			time.Sleep(10 * time.Second)
			lose(c)
			finish(c.wantAllowed(2, 1), breaker.Success)
			c.want(breaker.Closed)
		})
	}
}

func TestResultsThatDoNotCount(t *testing.T) {
	timeline(t, "cancellations", breaker.Settings{}, func(c circuit) {
		c.calls(100, context.Canceled)
		c.want(breaker.Closed)
		c.calls(19, errBroken)
		c.want(breaker.Closed)
		c.calls(1, errBroken)
		c.want(breaker.Open)
	})
	for _, result := range []breaker.Result{breaker.Success, breaker.Failure, breaker.Ignored} {
		timeline(t, "from an earlier state", breaker.Settings{Probes: 1}, func(c circuit) {
			early := c.start(1)
			c.calls(20, errBroken)
			time.Sleep(10 * time.Second)
			c.wantAllowed(1, 1)
			finish(early, result)
			c.want(breaker.HalfOpen)
			c.wantAllowed(1, 0)
		})
	}
	timeline(t, "a second finish", breaker.Settings{}, func(c circuit) {
		call := c.start(1)
		for range 30 {
			finish(call, breaker.Failure)
		}
		c.want(breaker.Closed)
	})
}

func TestPublishMayUseTheBreaker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b *breaker.Breaker
		var changes []string
		b, _ = breaker.New(breaker.Settings{Probes: 1}, func(event admit.Event) {
			changes = append(changes, event.New+" "+b.State().String())
			_ = b.Do(func() error { return nil })
		})
		circuit{b, t}.calls(20, errBroken)
		time.Sleep(10 * time.Second)
		b.State()
		if want := []string{"open open", "half_open half_open", "closed closed"}; !slices.Equal(changes, want) {
			t.Fatalf("got %q, want %q", changes, want)
		}
	})
}

func TestConcurrentChangesArePublishedInOrder(t *testing.T) {
	last, changes := "closed", 0
	b, _ := breaker.New(breaker.Settings{MinCalls: 4, Window: time.Millisecond, OpenFor: time.Microsecond}, func(event admit.Event) {
		if event.Old != last {
			t.Errorf("%s follows a change to %s", event.Message, last)
		}
		last = event.New
		changes++
	})
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			for i := range 5000 {
				if call, err := b.Allow(); err == nil {
					call.Finish(breaker.Result(i / 7 % 3))
				}
			}
		})
	}
	callers.Wait()
	if changes == 0 {
		t.Error("the breaker never changed state")
	}
}

// The breaker batches successes and dates them late. This model does neither.
func TestAgreesWithAPlainModel(t *testing.T) {
	type call struct {
		second int
		failed bool
	}
	for seed := range uint64(100) {
		settings := breaker.Settings{Threshold: 0.4, MinCalls: 10, WindowCalls: int(seed%2) * 15}
		timeline(t, "seeded", settings, func(c circuit) {
			random, start := rand.New(rand.NewPCG(seed, 0)), time.Now()
			var window []call
			for tripped := false; !tripped; {
				time.Sleep(time.Duration(random.ExpFloat64() * float64(400*time.Millisecond)))
				latest := call{int(time.Since(start) / time.Second), random.Float64() < 0.2}
				window = append(window, latest)
				if settings.WindowCalls > 0 {
					window = window[max(0, len(window)-settings.WindowCalls):]
				} else {
					window = slices.DeleteFunc(window, func(old call) bool { return old.second <= latest.second-10 })
				}
				failures := len(slices.DeleteFunc(slices.Clone(window), func(old call) bool { return !old.failed }))
				reached := len(window) >= 10 && float64(failures)/float64(len(window)) >= 0.4
				c.calls(1, map[bool]error{true: errBroken}[latest.failed])
				// Old successes that leave the window open nothing until the next failure.
				if tripped = c.State() == breaker.Open; tripped && !reached || latest.failed && reached && !tripped {
					c.t.Fatalf("seed %d: %d of %d failed and the breaker is %v", seed, failures, len(window), c.State())
				}
			}
		})
	}
}

func TestAClosedCallAllocatesNothing(t *testing.T) {
	for _, settings := range []breaker.Settings{{}, {WindowCalls: 100}, {Trigger: breaker.SlowRatio, Slow: time.Hour}} {
		b, _ := breaker.New(settings, nil)
		if allocations := testing.AllocsPerRun(1000, func() { _ = b.Do(func() error { return nil }) }); allocations != 0 {
			t.Errorf("%+v: %v allocations", settings, allocations)
		}
	}
}

func TestBadSettingsNameTheField(t *testing.T) {
	for want, settings := range map[string]breaker.Settings{
		"Threshold is 50; a ratio": {Threshold: 50},
		"Threshold is NaN":         {Threshold: math.NaN()},
		"Slow is 0":                {Trigger: breaker.SlowRatio},
		"set Trigger to SlowRatio": {Slow: time.Second},
		"OpenFor is negative":      {OpenFor: -1},
		"Window is 10ns":           {Window: 10},
		"not both":                 {Window: time.Second, WindowCalls: 10},
		"MinCalls is 20":           {WindowCalls: 10, MinCalls: 20},
		"WindowCalls is 2000000":   {WindowCalls: 2_000_000},
		"ProbeSuccesses is 4":      {ProbeSuccesses: 4},
		"Trigger is 9":             {Trigger: 9},
	} {
		if _, err := breaker.New(settings, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
