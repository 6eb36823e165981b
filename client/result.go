package client

import (
	"errors"
	"time"

	"github.com/headroom/headroom/admit"
)

// Verdict is what one attempt showed of a dependency.
type Verdict uint8

// The verdicts. Failed, Unavailable, PushedBack and Abandoned may be retried.
const (
	// Succeeded is a good answer. Its time is a latency sample.
	Succeeded Verdict = iota
	// Answered is a healthy "no", such as 404: a success, but no latency sample.
	Answered
	// Failed counts against the breaker.
	Failed
	// PushedBack is a refusal, such as 429. It feeds the throttle and never opens a breaker.
	PushedBack
	// Unavailable is a bare 503 or the like, which may mean either. It feeds the
	// throttle. The default breaker counts it only while nothing succeeds.
	Unavailable
	// Abandoned is a timeout or a cancellation. It is a failure if the time ran
	// out and would have been enough for every recent success.
	Abandoned
	// Void says nothing of the dependency, as when the request could not be written down.
	Void
)

// Result is how one attempt ended.
type Result struct {
	Verdict Verdict
	// RetryAfter is the wait that the dependency asked for, or 0.
	RetryAfter time.Duration
	// Paused is the part of the attempt that was spent waiting for the caller, as for more of an upload.
	Paused time.Duration
	// Final says that the attempt must not be repeated.
	Final bool
	// TimedOut says that an Abandoned attempt met a time limit other than the context's.
	TimedOut bool
}

// Classify is how Do reads an error. An *admit.Refusal, or an error wrapped by
// headroom.Overloaded, is PushedBack; one wrapped by headroom.Ignore is
// Answered; a timeout or cancellation is Abandoned; any other is Failed.
func Classify(err error) Result {
	if err == nil {
		return Result{}
	}
	outcome, marked := admit.Marked(err)
	if marked && outcome == admit.OutcomeIgnored {
		return Result{Verdict: Answered}
	}
	if refusal, ok := errors.AsType[*admit.Refusal](err); ok {
		if refusal.Reason == admit.ReasonDenied {
			return Result{Verdict: Answered}
		}
		return Result{Verdict: PushedBack, RetryAfter: refusal.RetryAfter, Final: refusal.RetryAfter <= 0}
	}
	switch admit.Classify(err) {
	case admit.OutcomeOverloaded:
		return Result{Verdict: PushedBack}
	case admit.OutcomeAbandoned:
		timeout, ok := errors.AsType[timeoutError](err)
		return Result{Verdict: Abandoned, TimedOut: ok && timeout.Timeout()}
	default:
		return Result{Verdict: Failed}
	}
}

type timeoutError interface {
	error
	Timeout() bool
}
