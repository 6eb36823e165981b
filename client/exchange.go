package client

import (
	"context"
	"errors"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/breaker"
	"github.com/headroom/headroom/internal/pause"
)

// Exchange is one call through all its attempts. It is for code that adapts a
// transport; Do shows its use. It must not be copied once in use, or used by
// two goroutines at once.
type Exchange struct {
	dependency *dependency
	setup      *setup
	call       Call
	attempts   int

	// The rest is the attempt under way.
	waiting bool
	began   time.Duration
	permit  headroom.Permit
	// Most dependencies have one breaker, which thus needs no allocation.
	firstBreaker breaker.Call
	moreBreakers []breaker.Call
	// streamed says that a Stream has taken the attempt over. Its reply began
	// after firstReply, or that is untimed.
	streamed   bool
	firstReply time.Duration
}

// Begin admits a call's first attempt, or returns an *admit.Refusal or the
// context's error. The caller sends the attempt, gives its result to Answer,
// and must call End at last.
func (c *Client) Begin(ctx context.Context, call Call) (Exchange, error) {
	if call.Request.Priority == admit.Normal {
		call.Request.Priority = PriorityOf(ctx)
	}
	if call.Instance == call.Dependency {
		call.Instance = ""
	}
	d := c.find(call.Dependency)
	e := Exchange{dependency: d, setup: d.currentSetup(), call: call}
	if e.setup.mode == admit.Off {
		return Exchange{}, nil
	}
	err := e.admit(ctx)
	return e, err
}

// Answer records how the attempt ended. If the call should be sent again, it
// waits, admits the next attempt and returns true.
func (e *Exchange) Answer(ctx context.Context, result Result) (again bool) {
	if !e.waiting {
		return false
	}
	d := e.dependency
	retriable := e.record(ctx, result)
	if !retriable || result.Final || !e.call.Repeatable || e.attempts >= e.setup.attempts || ctx.Err() != nil {
		return false
	}
	wait := retryWait(e.attempts, min(result.RetryAfter, 24*time.Hour))
	if !hasTime(ctx, wait, d.latency.usual()) || !d.budget.spend() {
		return false
	}
	if !pause.For(ctx, wait) || e.admit(ctx) != nil {
		d.budget.refund()
		return false
	}
	d.retries.Add(1)
	return true
}

// Permit returns the permit of the attempt under way, to pause its clock. The exchange finishes it.
func (e *Exchange) Permit() headroom.Permit { return e.permit }

// End frees all that the call holds. An attempt with no Answer counts for
// nothing. A second End does nothing.
func (e *Exchange) End() {
	if e.waiting {
		e.record(context.Background(), Result{Verdict: Void})
	}
}

func (e *Exchange) admit(ctx context.Context) error {
	d := e.dependency
	defer func() {
		if !e.waiting {
			e.endBreakers(breaker.Ending{Result: breaker.Ignored})
		}
	}()
	err := ctx.Err()
	if err == nil {
		if err = e.screen(); err != nil && e.setup.mode == admit.Shadow {
			d.shadowRefused.Add(1)
			err = nil
		}
	}
	if err == nil {
		e.permit, err = d.acquire(ctx, &e.call, e.setup)
	}
	switch {
	case err == nil:
		e.waiting, e.began = true, d.now()
		e.attempts++
		d.inFlight.Add(1)
	case errors.Is(err, admit.ErrRefused):
		d.refused.Add(1)
		d.forwardEvents()
	default:
		d.cancelled.Add(1)
	}
	return err
}

// screen asks the breakers and the throttle.
func (e *Exchange) screen() error {
	e.moreBreakers = e.moreBreakers[:0]
	for i, set := range e.setup.breakers {
		call, err := set.Allow(e.call.Instance, e.call.Request.Route)
		if err != nil {
			return err
		}
		if i == 0 {
			e.firstBreaker = call
		} else {
			e.moreBreakers = append(e.moreBreakers, call)
		}
	}
	if e.setup.throttled && e.dependency.throttle.holdsBack(&e.call, e.dependency.inFlight.Load()) {
		return &admit.Refusal{Reason: admit.ReasonThrottled, Rule: e.dependency.label, RetryAfter: memory}
	}
	return nil
}
