package admit

import (
	"context"
	"errors"
	"os"
)

// Outcome is how admitted work ended.
type Outcome uint8

const (
	// OutcomeSuccess makes the work's duration a latency sample.
	OutcomeSuccess Outcome = iota
	// OutcomeOverloaded is evidence of overload.
	OutcomeOverloaded
	// OutcomeIgnored frees the slot and says nothing about load.
	OutcomeIgnored
	// OutcomeAbandoned is work that timed out or whose caller left. The gate
	// counts it as overloaded if it had run far longer than its route's
	// baseline, and as ignored otherwise.
	OutcomeAbandoned
	// OutcomeFailed is an error of the service's own, such as a 500 or a panic.
	// The gate counts it as ignored; a breaker counts it as a failure.
	OutcomeFailed
)

func (o Outcome) String() string {
	return [...]string{"success", "overloaded", "ignored", "abandoned", "failed"}[min(o, OutcomeFailed)]
}

type markedError struct {
	error
	outcome Outcome
}

func (e *markedError) Unwrap() error { return e.error }

// Mark wraps err so that Classify gives outcome. A nil err stays nil.
func Mark(err error, outcome Outcome) error {
	if err == nil {
		return nil
	}
	return &markedError{err, outcome}
}

// Marked returns the outcome that Mark put on err, if any.
func Marked(err error) (Outcome, bool) {
	if marked, ok := errors.AsType[*markedError](err); ok {
		return marked.outcome, true
	}
	return OutcomeIgnored, false
}

// Classify is the default mapping from an error to an outcome.
func Classify(err error) Outcome {
	if err == nil {
		return OutcomeSuccess
	}
	if outcome, ok := Marked(err); ok {
		return outcome
	}
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) || errors.Is(err, os.ErrDeadlineExceeded) {
		return OutcomeAbandoned
	}
	if errors.Is(err, ErrRefused) {
		return OutcomeIgnored
	}
	return OutcomeFailed
}
