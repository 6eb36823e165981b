package client

import (
	"context"
	"time"

	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/breaker"
)

const (
	// shedding is how lately a dependency must have served a call for Unavailable to mean "busy".
	shedding = time.Second
	untimed  = -1
)

// record tells every mechanism how the attempt ended, and reports whether another might do better.
func (e *Exchange) record(ctx context.Context, result Result) (retriable bool) {
	d := e.dependency
	now := d.now()
	took := now - e.began - result.Paused
	e.waiting = false
	unfinished := d.inFlight.Add(-1)
	outcome, health := admit.OutcomeIgnored, breaker.Ignored
	if result.Verdict == Failed && Expired(ctx) {
		result.Verdict = Abandoned // not every library says so in its error
	}
	latency := took
	if e.streamed {
		latency = e.firstReply
	}
	switch result.Verdict {
	case Succeeded, Answered:
		health = breaker.Success
		if result.Verdict == Succeeded && latency != untimed {
			outcome = admit.OutcomeSuccess
			d.latency.learn(latency, now)
		}
		d.success.Add(1)
		d.lastSuccess.Store(int64(now))
		d.throttle.countAccepted(&e.call)
		d.budget.earn(e.setup.retryBudget)
	case Failed:
		health, retriable = breaker.Failure, true
		d.throttle.countAccepted(&e.call)
	case PushedBack, Unavailable:
		retriable = true
		outcome, health = e.recordRefusal(result.Verdict, now)
	case Abandoned:
		outcome = admit.OutcomeAbandoned
		if retriable = latency != untimed && timedOut(ctx, result, took) && d.latency.suffices(took, now); retriable {
			health = breaker.Failure
		} else {
			d.cancelled.Add(1)
		}
	case Void:
		d.cancelled.Add(1)
	}
	if health == breaker.Failure {
		d.failed.Add(1)
	}
	ending := breaker.Ending{Result: health, Took: latency}
	if e.setup.defaultBreaker {
		ending.Unfinished = int(unfinished) // a user's own numbers are kept to the letter
	}
	e.endBreakers(ending)
	if !e.streamed {
		e.permit.Finish(outcome)
	}
	d.forwardEvents()
	return retriable
}

func (e *Exchange) recordRefusal(verdict Verdict, now time.Duration) (admit.Outcome, breaker.Result) {
	d := e.dependency
	outcome := admit.OutcomeIgnored
	// A tenant may be refused for its own quota, which must not shrink a cap that all share.
	// A lone call is left to the throttle too: a cap far below one slot sees so few
	// calls that it would go on refusing for seconds after the dependency has room.
	if others := d.inFlight.Load(); d.throttle.countRefused(&e.call, others) && e.call.Request.Tenant == "" && others > 0 {
		outcome = admit.OutcomeOverloaded
	}
	if verdict == Unavailable && (!e.setup.defaultBreaker || now-time.Duration(d.lastSuccess.Load()) > shedding) {
		return outcome, breaker.Failure
	}
	d.pushedBack.Add(1)
	return outcome, breaker.Ignored
}

func (e *Exchange) endBreakers(ending breaker.Ending) {
	e.firstBreaker.End(ending)
	for i := range e.moreBreakers {
		e.moreBreakers[i].End(ending)
	}
}

// Expired reports whether ctx has ended or is past its deadline, which another
// timer, such as an http.Client's, may notice first.
func Expired(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return ctx.Err() != nil || ok && time.Until(deadline) <= 0
}

// timedOut tells a timeout from a cancellation. A caller that shares the deadline may hang up a moment before it.
func timedOut(ctx context.Context, result Result, took time.Duration) bool {
	deadline, ok := ctx.Deadline()
	return result.TimedOut || ok && time.Until(deadline) <= took/20
}
