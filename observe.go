package headroom

import (
	"context"
	"errors"

	"github.com/headroom/headroom/admit"
)

// Observe calls observer with each decision, on the request's goroutine, until
// remove is called. It must be quick.
func (g *Guard) Observe(observer func(context.Context, admit.Decision)) (remove func()) {
	g.replan(func(p *plan) { p.observers = with(p.observers, &observer) })
	return func() {
		g.replan(func(p *plan) { p.observers = without(p.observers, &observer) })
	}
}

func observe(ctx context.Context, plan *plan, s *slot, request *Request, err error) {
	decision := admit.Decision{Route: request.Route, Priority: request.Priority, Waited: s.delayed + s.place.Waited()}
	if err != nil {
		decision.Refusal, _ = errors.AsType[*Refusal](err)
		decision.Cancelled = decision.Refusal == nil
	} else {
		decision.Refusal = s.place.Shadowed()
		decision.Shadow = decision.Refusal != nil
	}
	// If an observer panics, the caller never gets the permit.
	var unclaimed Permit
	if err == nil {
		unclaimed = Permit{s, s.generation.Load()}
	}
	defer func() { unclaimed.Finish(OutcomeIgnored) }()
	for _, observer := range plan.observers {
		(*observer)(ctx, decision)
	}
	unclaimed = Permit{}
}
