package client

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/breaker"
)

const (
	// schedulingDelay is what timers and the scheduler may add to a healthy call.
	schedulingDelay = 10 * time.Millisecond
	// shedding is how lately a dependency must have served a call for Unavailable to mean "busy".
	shedding = time.Second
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
	// keep says that the permit outlasts the answer, and stream that its time means nothing.
	keep, stream bool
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
	if !hasTime(ctx, wait, d.usualLatency()) || !d.budget.spend() {
		return false
	}
	if !sleep(ctx, wait) || e.admit(ctx) != nil {
		d.budget.refund()
		return false
	}
	d.retries.Add(1)
	return true
}

// Permit returns the permit of the attempt under way, to pause its clock. The exchange finishes it.
func (e *Exchange) Permit() headroom.Permit { return e.permit }

// KeepQuotas has a successful call hold its bulkheads after Answer, until End.
func (e *Exchange) KeepQuotas() { e.keep = e.waiting && e.setup.hasChecks }

// HandOver gives away what KeepQuotas kept, if anything, so that it can outlast
// End, as while a body is read. The caller must finish the permit.
func (e *Exchange) HandOver() (permit headroom.Permit, kept bool) {
	if !e.keep || e.waiting {
		return permit, false
	}
	permit, e.permit = e.permit, permit
	return permit, true
}

// Stream says that the call is a stream: it holds no slot under the adaptive
// cap, is never slow, and keeps its bulkheads until End.
func (e *Exchange) Stream() {
	e.KeepQuotas()
	e.stream = true
	e.permit.Idle()
}

// End frees all that the call holds. An attempt with no Answer counts for
// nothing. A second End does nothing.
func (e *Exchange) End() {
	if e.waiting {
		e.record(context.Background(), Result{Verdict: Void})
	}
	e.permit.Finish(admit.OutcomeSuccess)
}

func (e *Exchange) admit(ctx context.Context) error {
	d := e.dependency
	defer func() {
		if !e.waiting {
			e.finishBreakers(breaker.Ignored)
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
		request := e.call.Request
		request.Route = cmp.Or(request.Route, d.label)
		e.permit, err = d.guard.Acquire(ctx, request)
	}
	switch {
	case err == nil:
		e.waiting, e.began = true, d.now()
		e.attempts++
		e.restartBreakers()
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
	if e.setup.throttled && e.dependency.throttle.holdsBack(&e.call) {
		return &admit.Refusal{Reason: admit.ReasonThrottled, Rule: e.dependency.label, RetryAfter: memory}
	}
	return nil
}

// record tells every mechanism how the attempt ended, and reports whether another might do better.
func (e *Exchange) record(ctx context.Context, result Result) (retriable bool) {
	d := e.dependency
	now := d.now()
	e.waiting = false
	d.inFlight.Add(-1)
	outcome, health := admit.OutcomeIgnored, breaker.Ignored
	if result.Verdict == Failed && ctx.Err() != nil {
		result.Verdict = Abandoned // not every library says so in its error
	}
	switch result.Verdict {
	case Succeeded, Answered:
		health = breaker.Success
		if result.Verdict == Succeeded && !e.stream {
			outcome = admit.OutcomeSuccess
			d.learn(now - e.began)
		}
		d.success.Add(1)
		d.lastSuccess.Store(int64(now))
		d.throttle.countAccepted(&e.call)
		d.budget.earn(e.setup.retryBudget)
	case Failed:
		health, retriable = breaker.Failure, true
		d.failed.Add(1)
		d.throttle.countAccepted(&e.call)
	case PushedBack, Unavailable:
		retriable = true
		// A tenant may be refused for its own quota, which must not shrink a cap that all share.
		if e.call.Request.Tenant == "" {
			outcome = admit.OutcomeOverloaded
		}
		if result.Verdict == Unavailable && (!e.setup.defaultBreaker || now-time.Duration(d.lastSuccess.Load()) > shedding) {
			health = breaker.Failure
			d.failed.Add(1)
		} else {
			d.pushedBack.Add(1)
		}
		if e.setup.throttled {
			d.throttle.countRefused(&e.call)
		}
	case Abandoned:
		outcome = admit.OutcomeAbandoned
		if retriable = !e.stream && d.ranOutOfTime(ctx, result, now-e.began); retriable {
			health = breaker.Failure
			d.failed.Add(1)
		} else {
			d.cancelled.Add(1)
		}
	case Void:
		d.cancelled.Add(1)
	}
	if e.stream {
		e.restartBreakers()
	}
	e.finishBreakers(health)
	if e.keep && result.Verdict == Succeeded {
		e.permit.Detach()
	} else {
		e.permit.Finish(outcome)
	}
	d.forwardEvents()
	return retriable
}

func (e *Exchange) restartBreakers() {
	e.firstBreaker.Restart()
	for i := range e.moreBreakers {
		e.moreBreakers[i].Restart()
	}
}

func (e *Exchange) finishBreakers(result breaker.Result) {
	e.firstBreaker.Finish(result)
	for i := range e.moreBreakers {
		e.moreBreakers[i].Finish(result)
	}
}
