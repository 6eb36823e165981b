package client_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/adaptive"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/breaker"
	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/internal/guardtest"
	"github.com/headroom/headroom/quota"
)

var (
	errBroken    = errors.New("broken")
	errOpen      = &admit.Refusal{Reason: admit.ReasonBreakerOpen}
	errThrottled = &admit.Refusal{Reason: admit.ReasonThrottled}
	stock        = client.Call{Dependency: "stock", Repeatable: true}
)

func newGuard(t testing.TB) *headroom.Guard {
	return guardtest.New(t, headroom.WithoutSystem())
}

// caller is a client under test, in virtual time.
type caller struct {
	*client.Client
	t     *testing.T
	guard *headroom.Guard
}

func timeline(t *testing.T, name string, steps func(c caller), options ...client.Option) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			guard := newGuard(t)
			steps(caller{client.New(guard, options...), t, guard})
		})
	})
}

// calls makes n calls that all end in err, and returns how many attempts were sent and the last error.
func (c caller) calls(n int, call client.Call, err error) (sent int, last error) {
	for range n {
		last = c.Do(c.t.Context(), call, func(context.Context) error {
			sent++
			return err
		})
	}
	return sent, last
}

func (c caller) want(call client.Call, want error) {
	c.t.Helper()
	if _, err := c.calls(1, call, nil); !errors.Is(err, want) {
		c.t.Fatalf("%+v got %v, want %v", call, err, want)
	}
}

func (c caller) wantSent(n int, call client.Call, err error, want int) {
	c.t.Helper()
	if sent, _ := c.calls(n, call, err); sent != want {
		c.t.Fatalf("%d calls that end in %q made %d attempts, want %d", n, err, sent, want)
	}
}

func (c caller) set(settings client.Settings) {
	c.t.Helper()
	if err := c.SetPolicy(client.Policy{Dependencies: map[string]client.Settings{"stock": settings}}); err != nil {
		c.t.Fatal(err)
	}
}

func (c caller) answer(result client.Result) error {
	exchange, err := c.Begin(c.t.Context(), stock)
	defer exchange.End()
	exchange.Answer(c.t.Context(), result)
	return err
}

func (c caller) state() admit.DependencyState { return c.guard.Snapshot().Outgoing.Dependencies[0] }

func hang(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestBreakers(t *testing.T) {
	timeline(t, "one bad instance of three leaves two serving", func(c caller) {
		c.wantSent(30, client.Call{Dependency: "stock", Instance: "a"}, errBroken, 20)
		c.want(client.Call{Dependency: "stock", Instance: "a"}, &admit.Refusal{Reason: admit.ReasonBreakerOpen, Rule: "stock a"})
		c.want(client.Call{Dependency: "stock", Instance: "b"}, nil)
		c.want(client.Call{Dependency: "stock", Instance: "c"}, nil)
		if got, want := c.state(), (admit.DependencyState{Name: "stock", Success: 2, Failed: 20, Refused: 11}); got != want {
			c.t.Errorf("got %+v, want %+v", got, want)
		}
	})
	timeline(t, "callers who cancel or allow too little time", func(c caller) {
		_ = c.Do(c.t.Context(), stock, func(context.Context) error { time.Sleep(50 * time.Millisecond); return nil })
		for range 100 {
			ctx, cancel := context.WithCancel(c.t.Context())
			time.AfterFunc(40*time.Millisecond, cancel)
			_ = c.Do(ctx, stock, func(ctx context.Context) error { <-ctx.Done(); return errBroken })
			ctx, cancel = context.WithTimeout(c.t.Context(), 30*time.Millisecond)
			_ = c.Do(ctx, stock, hang)
			cancel()
		}
		if c.want(stock, nil); c.state().Cancelled != 200 {
			c.t.Errorf("got %+v", c.state())
		}
	})
	timeline(t, "a probe that is refused by a quota, or panics, makes room", func(c caller) {
		var later *admit.Refusal
		c.set(client.Settings{
			Breakers: []breaker.Settings{{Probes: 1}, {Probes: 1, Scope: breaker.PerRoute}},
			Checks:   []admit.Check{admit.CheckFunc(func(context.Context, *admit.Admission) *admit.Refusal { return later })},
		})
		c.calls(20, stock, errBroken)
		time.Sleep(10 * time.Second)
		later = &admit.Refusal{Reason: admit.ReasonRateLimit}
		c.want(stock, later)
		later = nil
		func() {
			defer func() { _ = recover() }()
			_ = c.Do(c.t.Context(), stock, func(context.Context) error { panic("boom") })
		}()
		if c.wantSent(10, stock, nil, 10); c.state().InFlight != 0 {
			c.t.Errorf("got %+v", c.state())
		}
	})
	timeline(t, "unavailable is shedding while some calls succeed, and an outage once none does", func(c caller) {
		c.set(client.Settings{NoThrottle: true})
		for i := range 400 {
			verdict := client.Unavailable
			if i%5 == 0 && i < 200 {
				verdict = client.Succeeded
			}
			time.Sleep(20 * time.Millisecond)
			if err := c.answer(client.Result{Verdict: verdict}); i < 200 && errors.Is(err, errOpen) {
				c.t.Fatal(err)
			}
		}
		c.want(stock, errOpen)
	})
}

func TestThrottle(t *testing.T) {
	pushback := &admit.Refusal{Reason: admit.ReasonRateLimit, RetryAfter: time.Second}
	timeline(t, "holds back only the flow that is refused, and forgets", func(c caller) {
		noisy := client.Call{Dependency: "stock", Request: admit.Request{Route: "list", Tenant: "noisy"}}
		if sent, _ := c.calls(10_000, noisy, pushback); sent > 150 || c.state().Throttle < 0.99 {
			c.t.Fatalf("%d were sent; %+v", sent, c.state())
		}
		for _, other := range []admit.Request{
			{Route: "show", Tenant: "noisy"}, {Route: "list", Tenant: "quiet"}, {Route: "list", Tenant: "noisy", Priority: admit.Critical},
		} {
			c.wantSent(10, client.Call{Dependency: "stock", Request: other}, nil, 10)
		}
		time.Sleep(6 * time.Second)
		c.wantSent(100, noisy, nil, 100)
	}, client.WithoutCap())
	timeline(t, "sends about twice what is accepted", func(c caller) {
		limiter, _ := quota.New(quota.Config{Name: "server", Rate: quota.Rate{Count: 100, Per: time.Second}, Burst: 10})
		sent, accepted, throttled := 0, 0, 0
		for range 30_000 {
			time.Sleep(time.Millisecond)
			if errors.Is(c.Do(c.t.Context(), stock, func(context.Context) error {
				if sent++; !limiter.Allow("") {
					return pushback
				}
				accepted++
				return nil
			}), errThrottled) {
				throttled++
			}
		}
		if accepted < 2900 || sent > 7000 || sent+throttled != 30_000 {
			c.t.Errorf("%d sent, %d accepted, %d throttled", sent, accepted, throttled)
		}
	}, client.WithoutCap())
}

func TestRetries(t *testing.T) {
	three := client.WithAttempts(3)
	timeline(t, "are off by default", func(c caller) { c.wantSent(1, stock, errBroken, 1) })
	timeline(t, "are only for what is safe and may help", func(c caller) {
		c.wantSent(1, stock, errBroken, 3)
		c.wantSent(1, client.Call{Dependency: "stock"}, errBroken, 1)
		c.wantSent(1, stock, headroom.Ignore(errBroken), 1)
		c.wantSent(1, stock, &admit.Refusal{Reason: admit.ReasonRateLimit}, 1)
		c.wantSent(1, stock, &admit.Refusal{Reason: admit.ReasonRateLimit, RetryAfter: time.Hour}, 1)
	}, three)
	timeline(t, "are paid for by successes", func(c caller) {
		c.set(client.Settings{NoBreaker: true})
		c.wantSent(100, stock, errBroken, 110)
		c.calls(50, stock, nil)
		c.wantSent(100, stock, errBroken, 105)
		c.calls(5000, stock, nil)
		c.wantSent(100, stock, errBroken, 200)
	}, three)
	timeline(t, "wait as asked, and only within the deadline", func(c caller) {
		ctx, cancel := context.WithTimeout(c.t.Context(), 3*time.Second)
		defer cancel()
		start, sent := time.Now(), 0
		pushback := &admit.Refusal{Reason: admit.ReasonRateLimit, RetryAfter: 2 * time.Second}
		err := c.Do(ctx, stock, func(context.Context) error { sent++; return pushback })
		if took := time.Since(start); sent != 2 || took < 2*time.Second || took > 2100*time.Millisecond || !errors.Is(err, pushback) {
			c.t.Errorf("%d attempts in %v gave %v", sent, took, err)
		}
	}, three)
	timeline(t, "that are refused here leave the dependency's own error", func(c caller) {
		c.set(client.Settings{Breakers: []breaker.Settings{{Trigger: breaker.ErrorCount, Threshold: 1}}})
		if sent, err := c.calls(1, stock, errBroken); sent != 1 || !errors.Is(err, errBroken) {
			c.t.Errorf("%d attempts gave %v", sent, err)
		}
	}, three)
}

func TestPolicy(t *testing.T) {
	timeline(t, "what is unchanged keeps its state", func(c caller) {
		c.calls(20, stock, errBroken)
		c.set(client.Settings{Attempts: 2})
		c.want(stock, errOpen)
		c.set(client.Settings{Breakers: []breaker.Settings{{MinCalls: 2}}})
		c.wantSent(5, stock, errBroken, 2)
		c.set(client.Settings{Breakers: []breaker.Settings{{MinCalls: 2}, {Scope: breaker.PerRoute}}})
		c.want(stock, errOpen)
		_ = c.SetPolicy(client.Policy{})
		c.want(stock, nil)
	})
	timeline(t, "a quota refuses before anything is sent", func(c caller) {
		limiter, _ := quota.New(quota.Config{Name: "partner", Rate: quota.Rate{Count: 5, Per: time.Hour}})
		c.set(client.Settings{Checks: []admit.Check{limiter}})
		c.wantSent(100, stock, nil, 5)
		c.want(stock, &admit.Refusal{Reason: admit.ReasonRateLimit, Rule: "partner"})
		c.want(client.Call{Dependency: "mail"}, nil)
	}, client.WithoutCap())
	timeline(t, "a bad one changes nothing", func(c caller) {
		for want, settings := range map[string]client.Settings{
			"Attempts is 11":             {Attempts: 11},
			"RetryBudget is 10":          {RetryBudget: 10},
			"breaker 1: Threshold is 50": {Breakers: []breaker.Settings{{Threshold: 50}}},
			"NoBreaker is set":           {NoBreaker: true, Breakers: []breaker.Settings{{}}},
			"nil check":                  {Checks: []admit.Check{nil}},
			"MinLimit is 3":              {Gate: adaptive.Settings{MinLimit: 3, MaxLimit: 2}},
		} {
			err := c.SetPolicy(client.Policy{Default: client.Settings{Attempts: 3}, Dependencies: map[string]client.Settings{"mail": settings}})
			if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), `"mail"`) {
				c.t.Errorf("got %v, want an error with %q", err, want)
			}
		}
		c.wantSent(1, stock, errBroken, 1)
	})
}

func TestModes(t *testing.T) {
	timeline(t, "shadow counts and off does not", func(c caller) {
		c.guard.SetMode(headroom.Shadow)
		c.wantSent(30, stock, errBroken, 30)
		c.guard.SetMode(headroom.Off)
		c.wantSent(30, stock, errBroken, 30)
		if got := c.state(); got.Failed != 30 || got.ShadowRefused != 10 {
			c.t.Errorf("got %+v", got)
		}
		c.guard.SetMode(headroom.Enforce)
		c.want(stock, errOpen)
	})
}

func TestDependenciesAreBounded(t *testing.T) {
	timeline(t, "strangers neither share a breaker nor push out a named one", func(c caller) {
		for i := range 2000 {
			c.wantSent(1, client.Call{Dependency: "\xff" + strconv.Itoa(i)}, errBroken, 1)
		}
		c.set(client.Settings{})
		c.wantSent(30, stock, errBroken, 20)
		if got := c.guard.Snapshot().Outgoing.Dependencies; len(got) != 258 || got[0].Name != "(other)" || got[0].Failed != 2000-256 {
			c.t.Errorf("%d dependencies; the first is %+v", len(got), got[0])
		}
		time.Sleep(time.Minute)
		c.wantSent(30, client.Call{Dependency: "late"}, errBroken, 20)
	})
}

func TestReloadsDuringCallsLoseNoCount(t *testing.T) {
	guard := newGuard(t)
	c := caller{client.New(guard), t, guard}
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() { c.calls(2000, stock, nil) })
	}
	c.calls(1, stock, nil)
	for i := range 200 {
		c.set(client.Settings{Breakers: []breaker.Settings{{MinCalls: 1 + i}}})
		guard.Snapshot()
	}
	callers.Wait()
	if got := c.state(); got.Success+got.Refused != 8001 || got.InFlight != 0 {
		t.Errorf("got %+v", got)
	}
}
