package client_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/client"
)

// These tests show that trouble in one place refuses no healthy call elsewhere.

func TestQuickErrorsThatOvertakeSlowSuccessesCutNothingOff(t *testing.T) {
	for _, quick := range []error{errBroken, headroom.Overloaded(errBroken)} {
		for rate, latency := range map[float64]time.Duration{1500: time.Second, 50: 20 * time.Second} {
			simulate(t, func(t *testing.T) {
				dice := newDice()
				call := called(client.New(newGuard(t)), func(context.Context) error {
					if dice.chance(0.03) {
						return quick
					}
					time.Sleep(latency)
					return nil
				})
				var refused atomic.Int64
				offer(rate, latency*3/2, 0, func(ctx context.Context) error {
					if err := call(context.WithoutCancel(ctx)); errors.Is(err, headroom.ErrRefused) {
						refused.Add(1)
					}
					return nil
				})
				if time.Sleep(5 * latency); refused.Load() > 0 {
					t.Errorf("%d calls of %v were refused", refused.Load(), latency)
				}
			})
		}
	}
}

func TestImpatientCallersOfASlowRouteOpenNoBreaker(t *testing.T) {
	simulate(t, func(t *testing.T) {
		calls := client.New(newGuard(t))
		route := func(name string, latency, patience time.Duration) handler {
			return func(ctx context.Context) error {
				ctx, cancel := context.WithTimeout(ctx, patience)
				defer cancel()
				return calls.Do(ctx, client.Call{Dependency: "api", Request: headroom.Request{Route: name}}, func(ctx context.Context) error {
					select {
					case <-time.After(latency):
						return nil
					case <-ctx.Done():
						return ctx.Err()
					}
				})
			}
		}
		go offer(5, 25*time.Second, 0, route("report", 300*time.Millisecond, time.Second))
		time.Sleep(2 * time.Second)
		go offer(200, 20*time.Second, 0, route("report", 300*time.Millisecond, 150*time.Millisecond))
		if sent, onTime := offer(50, 20*time.Second, 50*time.Millisecond, route("item", 5*time.Millisecond, time.Second)); onTime < sent {
			t.Errorf("%v of %v were on time", onTime, sent)
		}
	})
}

func TestOneBadInstanceOfThreeLeavesTwoServing(t *testing.T) {
	for name, verdict := range map[string]client.Verdict{
		"fails": client.Failed, "is unavailable": client.Unavailable, "sheds": client.PushedBack, "hangs": client.Abandoned,
	} {
		simulate(t, func(t *testing.T) {
			calls, dice := client.New(newGuard(t)), newDice()
			var sick atomic.Bool
			var wasted atomic.Int64
			instance := func(address string) handler {
				return func(ctx context.Context) error {
					exchange, err := calls.Begin(ctx, client.Call{Dependency: "stock", Instance: address})
					if err != nil {
						return err
					}
					defer exchange.End()
					if address != "bad" || !sick.Load() {
						time.Sleep(dice.about(20 * time.Millisecond))
						exchange.Answer(ctx, client.Result{})
						return nil
					}
					if wasted.Add(1); verdict == client.Abandoned {
						<-ctx.Done()
					}
					exchange.Answer(ctx, client.Result{Verdict: verdict})
					return errBroken
				}
			}
			time.AfterFunc(2*time.Second, func() { sick.Store(true) })
			go offer(100, 17*time.Second, 0, instance("bad"))
			time.Sleep(time.Millisecond)
			go offer(100, 17*time.Second, 0, instance("good"))
			time.Sleep(time.Millisecond)
			sent, onTime := offer(100, 17*time.Second, 100*time.Millisecond, instance("also good"))
			t.Logf("one %s: it got %d calls of 1,500, and another had %v of %v on time", name, wasted.Load(), onTime, sent)
			if onTime < 0.999*sent || wasted.Load() > 300 {
				t.Fail()
			}
		})
	}
}

func TestAHealthyDependencyIsNeverCutOff(t *testing.T) {
	for name, answer := range map[string]struct {
		share float64
		err   error
	}{
		"2% errors":   {0.02, errBroken},
		"2% pushback": {0.02, headroom.Overloaded(errBroken)},
		"not found":   {1, headroom.Ignore(errBroken)},
	} {
		simulate(t, func(t *testing.T) {
			dice := newDice()
			call := called(client.New(newGuard(t)), func(context.Context) error {
				if time.Sleep(dice.about(20 * time.Millisecond)); dice.chance(answer.share) {
					return answer.err
				}
				return nil
			})
			offer(50, 3*time.Minute, 0, func(ctx context.Context) error {
				if err := call(ctx); errors.Is(err, headroom.ErrRefused) {
					t.Errorf("%s: %v", name, err)
				}
				return nil
			})
		})
	}
}

func TestOneTenantsQuotaHoldsBackNoOther(t *testing.T) {
	simulate(t, func(t *testing.T) {
		calls, dice := client.New(newGuard(t)), newDice()
		as := func(tenant string, err error) handler {
			return func(ctx context.Context) error {
				return calls.Do(ctx, client.Call{Dependency: "api", Request: headroom.Request{Tenant: tenant}}, func(context.Context) error {
					if time.Sleep(time.Millisecond); err == nil {
						time.Sleep(dice.about(100 * time.Millisecond))
					}
					return err
				})
			}
		}
		offer(20, 10*time.Second, 0, as("quiet", nil))
		go offer(500, 30*time.Second, 0, as("noisy", &headroom.Refusal{Reason: "rate_limit", RetryAfter: time.Minute}))
		if sent, onTime := offer(20, 30*time.Second, 300*time.Millisecond, as("quiet", nil)); onTime < 0.99*sent {
			t.Errorf("the quiet tenant had %v of %v on time", onTime, sent)
		}
	})
}

func TestRefusalsOfLoneCallsLeaveTheCapAlone(t *testing.T) {
	simulate(t, func(t *testing.T) {
		var refusing atomic.Bool
		guard := newGuard(t)
		calls := client.New(guard)
		if err := calls.SetPolicy(client.Policy{Default: client.Settings{NoThrottle: true}}); err != nil {
			t.Fatal(err)
		}
		call := called(calls, func(context.Context) error {
			if time.Sleep(40 * time.Millisecond); refusing.Load() {
				return headroom.Overloaded(errBroken)
			}
			return nil
		})
		offer(100, 5*time.Second, 0, call)
		refusing.Store(true)
		offer(100, 300*time.Millisecond, 0, call)
		time.Sleep(100 * time.Millisecond)
		before := guard.Snapshot().Outgoing.Dependencies[0].Limit
		for start := time.Now(); time.Since(start) < time.Second; {
			call(t.Context())
		}
		if after := guard.Snapshot().Outgoing.Dependencies[0].Limit; before == 0 || after > 0 && after < before {
			t.Errorf("the cap went from %.2f to %.2f", before, after)
		}
	})
}
