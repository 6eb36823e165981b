// Package timeline is the table of tests that every way of counting must pass,
// in this process or in a store: these arrivals, these admissions.
package timeline

import (
	"testing"
	"time"

	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/quota"
)

// Case is a limit and what must happen to it.
type Case struct {
	Name   string
	Config quota.Config
	steps  []step
}

// step offers requests at one instant.
type step struct {
	at           time.Duration
	key          string
	cost         int32
	offer, admit int
	// refund is how many of the latest admitted requests are refunded first, and refundOld of the earliest.
	refund, refundOld int
	// retry is the wait that the last refusal must name, if it is not 0.
	retry time.Duration
	// spacing is how much longer each admitted request must be delayed than the one before.
	spacing time.Duration
}

const (
	ms = time.Millisecond
	// never as a step's retry says that waiting will not help.
	never = -1
)

// Run plays the case on a limiter made from its Config. setClock moves the
// limiter's clock to a time after a whole hour.
func (c Case) Run(t *testing.T, limiter *quota.Limiter, setClock func(time.Duration)) {
	t.Helper()
	var admitted []*admit.Admission
	for _, s := range c.steps {
		setClock(s.at)
		for range s.refund {
			admitted[len(admitted)-1].Refund()
			admitted = admitted[:len(admitted)-1]
		}
		for range s.refundOld {
			admitted[0].Refund()
			admitted = admitted[1:]
		}
		var passed int
		var last *admit.Refusal
		for range s.offer {
			admission := &admit.Admission{Request: admit.Request{Cost: s.cost, Tenant: s.key}}
			if refusal := limiter.Check(t.Context(), admission); refusal != nil {
				last = refusal
				continue
			}
			if want := time.Duration(passed) * s.spacing; s.spacing > 0 && (admission.Delay-want).Abs() > time.Microsecond {
				t.Errorf("at %v: request %d is delayed by %v, want %v", s.at, passed+1, admission.Delay, want)
			}
			admitted, passed = append(admitted, admission), passed+1
		}
		if passed != s.admit {
			t.Fatalf("at %v: %d of %d for %q passed, want %d", s.at, passed, s.offer, s.key, s.admit)
		}
		if s.retry != 0 && (last.RetryAfter-s.retry).Abs() > 2*time.Microsecond {
			t.Errorf("at %v: retry after %v, want %v", s.at, last.RetryAfter, s.retry)
		}
	}
}
