package quota_test

import (
	"context"
	"errors"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/quota"
	"github.com/headroom/headroom/quota/internal/timeline"
)

func virtual(t *testing.T, name string, test func(t *testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func TestTimelines(t *testing.T) {
	for _, c := range timeline.Cases() {
		virtual(t, c.Name, func(t *testing.T) {
			start := time.Now()
			c.Run(t, must(quota.New(c.Config)), func(at time.Duration) { time.Sleep(time.Until(start.Add(at))) })
		})
	}
}

func TestWarmUpNeverFallsUnderSteadyDemand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := must(quota.New(quota.Config{Rate: quota.PerSecond(100), Algorithm: quota.WarmUp}))
		last := 0
		for second := range 13 {
			passed := count(1000, func() bool { defer time.Sleep(time.Millisecond); return limiter.Allow("") })
			if passed < last || second == 0 && passed > 36 || second >= 10 && passed != 100 {
				t.Errorf("second %d admitted %d after %d", second, passed, last)
			}
			last = passed
		}
	})
}

func TestChains(t *testing.T) {
	virtual(t, "a refusal refunds the earlier rules", func(t *testing.T) {
		route := must(quota.New(quota.Config{Name: "route", Rate: quota.PerSecond(1000)}))
		address := must(quota.New(quota.Config{Name: "ip", Rate: quota.PerSecond(50), Key: quota.ByAddress()}))
		guard := guardWith(t, route, address)
		expectPassed(t, guard, from("192.0.2.1:80"), 60, 50)
		_, err := guard.Acquire(t.Context(), from("192.0.2.1:80"))
		want := admit.Refusal{
			Reason: admit.ReasonRateLimit, Rule: "ip", RetryAfter: 20 * time.Millisecond,
			Quota: admit.Quota{Rule: "ip", Limit: 50, Window: time.Second, Reset: 20 * time.Millisecond},
		}
		if refusal, _ := errors.AsType[*admit.Refusal](err); refusal == nil || *refusal != want {
			t.Errorf("got %+v, want %+v", refusal, want)
		}
		if left := count(1000, func() bool { return route.Allow("") }); left != 950 {
			t.Errorf("the route has %d left, want 950", left)
		}
	})
	virtual(t, "a permit reports the tightest quota", func(t *testing.T) {
		guard := guardWith(t, must(quota.New(quota.Config{Name: "wide", Rate: quota.PerSecond(1000)})),
			must(quota.New(quota.Config{Name: "tight", Rate: quota.PerMinute(5), Algorithm: quota.FixedWindow})),
			must(quota.New(quota.Config{Name: "shadow", Rate: quota.PerSecond(1), Shadow: true})))
		permit := must(guard.Acquire(t.Context(), admit.Request{Cost: 2}))
		defer permit.Done(nil)
		if got, want := permit.Quota(), (admit.Quota{Rule: "tight", Limit: 5, Window: time.Minute, Remaining: 3, Reset: time.Minute}); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
	virtual(t, "other callers are counted apart", func(t *testing.T) {
		caller := quota.ByTenant()
		guard := guardWith(t, must(quota.New(quota.Config{Rate: quota.PerSecond(10), When: caller.In("A")})),
			must(quota.New(quota.Config{Rate: quota.PerSecond(2), Key: caller, When: caller.NotIn("A")})))
		for tenant, want := range map[string]int{"A": 10, "B": 2, "C": 2} {
			expectPassed(t, guard, admit.Request{Tenant: tenant}, 20, want)
		}
	})
	virtual(t, "a cost function replaces the request's cost", func(t *testing.T) {
		cost := func(_ context.Context, request *admit.Request) int64 { return int64(len(request.Route)) }
		guard := guardWith(t, must(quota.New(quota.Config{Rate: quota.PerSecond(10), Cost: cost})))
		expectPassed(t, guard, admit.Request{Route: "four"}, 5, 2)
		expectPassed(t, guard, admit.Request{}, 5, 2)
	})
	virtual(t, "shadow counts, and neither refuses nor delays", func(t *testing.T) {
		limiter := must(quota.New(quota.Config{Name: "trial", Rate: quota.PerSecond(10), Algorithm: quota.Pacing, Shadow: true}))
		guard, start := guardWith(t, limiter), time.Now()
		guard.AddSource(limiter)
		expectPassed(t, guard, admit.Request{}, 10, 10)
		if state := guard.Snapshot().Rules.Limits[0]; state.Passed != 6 || state.Refused != 4 || !state.Shadow || time.Since(start) > 0 {
			t.Errorf("got %+v after %v", state, time.Since(start))
		}
		if !limiter.Allow("") || limiter.Wait(t.Context(), "", 1) != nil || time.Since(start) > 0 {
			t.Error("used alone, it refused or delayed")
		}
	})
	virtual(t, "pacing delays on a guard, within the deadline", func(t *testing.T) {
		guard, start := guardWith(t, must(quota.New(quota.Config{Rate: quota.PerSecond(10), Algorithm: quota.Pacing}))), time.Now()
		expectPassed(t, guard, admit.Request{}, 3, 3)
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		if _, err := guard.Acquire(ctx, admit.Request{}); !errors.Is(err, headroom.ErrRefused) || time.Since(start) != 200*time.Millisecond {
			t.Errorf("got %v after %v, want a refusal after 200ms", err, time.Since(start))
		}
	})
	virtual(t, "a peeking request gives way to charged ones", func(t *testing.T) {
		limiter := must(quota.New(quota.Config{Rate: quota.PerSecond(2)}))
		guard := guardWith(t, admit.CheckFunc(func(ctx context.Context, admission *admit.Admission) *admit.Refusal {
			if admission.Request.Route == "read" {
				return limiter.Peek(ctx, admission)
			}
			return limiter.Charge(ctx, admission)
		}))
		expectPassed(t, guard, admit.Request{Route: "read"}, 5, 5)
		expectPassed(t, guard, admit.Request{Route: "write"}, 5, 5)
		expectPassed(t, guard, admit.Request{Route: "read"}, 5, 0)
	})
}

func TestWaiting(t *testing.T) {
	for algorithm, want := range map[quota.Algorithm]time.Duration{
		quota.TokenBucket: 2 * time.Second, quota.FixedWindow: 2 * time.Second, quota.SlidingLog: 2 * time.Second, quota.Pacing: 2900 * time.Millisecond,
	} {
		virtual(t, algorithm.String(), func(t *testing.T) {
			limiter, start := must(quota.New(quota.Config{Rate: quota.PerSecond(10), Algorithm: algorithm})), time.Now()
			if passed := count(30, func() bool { return limiter.Wait(t.Context(), "", 1) == nil }); passed != 30 || time.Since(start) != want {
				t.Errorf("%d passed in %v, want 30 in %v", passed, time.Since(start), want)
			}
			ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
			defer cancel()
			for _, err := range []error{limiter.Wait(ctx, "", 1), limiter.Take(ctx, "", 1)} {
				if !errors.Is(err, admit.ErrRefused) || time.Since(start) != want {
					t.Errorf("got %v, want a refusal at once", err)
				}
			}
		})
	}
	virtual(t, "a cancelled wait takes nothing", func(t *testing.T) {
		limiter := must(quota.New(quota.Config{Rate: quota.PerSecond(1)}))
		limiter.Allow("")
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(500*time.Millisecond, cancel)
		if err := limiter.Wait(ctx, "", 1); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		if time.Sleep(500 * time.Millisecond); !limiter.Allow("") {
			t.Error("the token was lost")
		}
		if err := limiter.Wait(t.Context(), "", 2); !errors.Is(err, admit.ErrRefused) {
			t.Errorf("a cost over the burst got %v", err)
		}
	})
}

func TestWithKeepsUnchangedCounts(t *testing.T) {
	config := quota.Config{Rate: quota.PerHour(5), Key: quota.ByTenant(), Except: map[string]quota.Rate{"kept": quota.PerHour(1), "raised": quota.PerHour(1)}}
	first := must(quota.New(config))
	for _, key := range []string{"usual", "kept", "raised"} {
		count(5, func() bool { return first.Allow(key) })
	}
	config.Except["raised"] = quota.PerHour(2)
	second := must(first.With(config))
	if second.Allow("usual") || second.Allow("kept") || !second.Allow("raised") || first.Allow("raised") {
		t.Error("only the changed rate should start afresh, and only in the new limiter")
	}
	if state := second.State(); state.Passed != 8 || state.Refused != 11 || state.Description != "5/h for each tenant" {
		t.Errorf("got %+v", state)
	}
	config.Key = quota.ByRoute()
	if !must(second.With(config)).Allow("usual") {
		t.Error("a route was charged for a tenant of the same name")
	}
}

func TestBadConfigNamesItsField(t *testing.T) {
	rate := quota.PerSecond(1)
	for want, config := range map[string]quota.Config{
		`quota "a": Rate is not set`: {Name: "a"},
		"Rate is -1/s":               {Rate: quota.PerSecond(-1)},
		"whole milliseconds":         {Rate: quota.Rate{Count: 1, Per: 1}},
		"use a sliding window":       {Rate: quota.PerHour(1e6), Algorithm: quota.SlidingLog},
		"Algorithm is 99":            {Rate: rate, Algorithm: 99},
		"Burst is -1":                {Rate: rate, Burst: -1},
		"pacing has no burst":        {Rate: rate, Burst: 2, Algorithm: quota.Pacing},
		"fixed_window never delays":  {Rate: rate, MaxWait: 1, Algorithm: quota.FixedWindow},
		"does not warm up":           {Rate: rate, WarmUp: 1},
		"ColdFactor is NaN":          {Rate: rate, Algorithm: quota.WarmUp, ColdFactor: math.NaN()},
		"MaxKeys is -1":              {Rate: rate, MaxKeys: -1},
		`Except["x"] is not set`:     {Rate: rate, Except: map[string]quota.Rate{"x": {}}},
		`ExceptBurst has "x"`:        {Rate: rate, ExceptBurst: map[string]int64{"x": 1}},
		"write one address":          {Rate: rate, Key: quota.ByAddress(), Except: map[string]quota.Rate{"10.0.0.0/8": rate}},
		"2001:db8::/64 twice":        {Rate: rate, Key: quota.ByAddress(), Except: map[string]quota.Rate{"2001:db8::1": rate, "2001:db8::2": rate}},
		"a header key has no name":   {Rate: rate, Key: quota.Join(quota.ByRoute(), quota.ByHeader(""))},
	} {
		if _, err := quota.New(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestRateString(t *testing.T) {
	for per, want := range map[time.Duration]string{
		time.Second: "5/s", 10 * time.Second: "5/10s", 10 * time.Minute: "5/10m", 90 * time.Second: "5/1m30s",
		24 * time.Hour: "5/24h", 90 * time.Minute: "5/1h30m", 100 * time.Millisecond: "5/100ms",
	} {
		if got := (quota.Rate{Count: 5, Per: per}).String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
