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
			time.AfterFunc(5*time.Second, func() { sick.Store(true) })
			go offer(100, 30*time.Second, 0, instance("bad"))
			time.Sleep(time.Millisecond)
			go offer(100, 30*time.Second, 0, instance("good"))
			time.Sleep(time.Millisecond)
			sent, onTime := offer(100, 30*time.Second, 100*time.Millisecond, instance("also good"))
			t.Logf("one %s: it got %d calls of 2,500, and another had %v of %v on time", name, wasted.Load(), onTime, sent)
			if onTime < 0.999*sent || wasted.Load() > 500 {
				t.Fail()
			}
		})
	}
}
