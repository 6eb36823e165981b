package breaker

import (
	"context"
	"fmt"
	"time"

	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/internal/roster"
)

const maxBreakers = 256

// Set keeps a breaker for each instance or route, as Settings.Scope says. It
// holds 256 at most: one left unused for a minute makes room for another, and
// calls that find no room pass unguarded rather than share a stranger's breaker.
//
// A Set is an admit.Check and an admit.Source, so it can stand on a guard.
type Set struct {
	given    Settings
	breakers *roster.Roster[*Breaker]
}

// NewSet returns a set whose breakers all have these settings. See New for publish.
func NewSet(settings Settings, publish func(admit.Event)) (*Set, error) {
	if err := settings.Validate(); err != nil {
		return nil, fmt.Errorf("breaker: %w", err)
	}
	resolved := settings.withDefaults()
	create := func(key string) *Breaker {
		own := resolved
		if key != "" {
			own.Name += " " + roster.Label(key)
		}
		return newBreaker(own, publish)
	}
	s := &Set{given: settings, breakers: roster.New(maxBreakers, max(time.Minute, resolved.OpenFor), create, nil)}
	if settings.Scope == PerService {
		s.breakers.Get("")
	}
	return s, nil
}

// Settings returns what NewSet was given, so that a reload can keep a set that has not changed.
func (s *Set) Settings() Settings { return s.given }

// Allow is Breaker.Allow on the breaker for a call to a route of an instance. Either may be "".
func (s *Set) Allow(instance, route string) (Call, error) {
	if b, ok := s.find(instance, route); ok {
		return b.Allow()
	}
	return Call{}, nil
}

// Check refuses a guard's request while its breaker is open.
func (s *Set) Check(_ context.Context, admission *admit.Admission) *admit.Refusal {
	b, ok := s.find("", admission.Request.Route)
	if !ok {
		return nil
	}
	ticket, refusal := b.allow()
	if refusal == nil {
		admission.Hold((*holder)(b), int64(ticket), 1)
	}
	return refusal
}

// Report adds every breaker to a guard's snapshot. A set stands on that guard or
// on its client, so it is in shadow unless the guard enforces.
func (s *Set) Report(snapshot *admit.Snapshot) {
	for _, b := range s.breakers.All() {
		b.report(snapshot, snapshot.Mode != admit.Enforce)
	}
}

func (s *Set) find(instance, route string) (*Breaker, bool) {
	return s.breakers.Get([...]string{PerInstance: instance, PerRoute: route, PerService: ""}[s.given.Scope])
}

// holder is a Breaker as a guard sees it.
type holder Breaker

func (h *holder) Refund(token, _ int64) { (*Breaker)(h).finish(ticket(token), Ignored) }

func (h *holder) Release(token int64, outcome admit.Outcome) {
	result := Failure
	switch outcome {
	case admit.OutcomeSuccess:
		result = Success
	case admit.OutcomeIgnored, admit.OutcomeAbandoned:
		result = Ignored
	default:
	}
	(*Breaker)(h).finish(ticket(token), result)
}
