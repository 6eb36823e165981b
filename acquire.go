package headroom

import (
	"context"

	"github.com/headroom/headroom/adaptive"
	"github.com/headroom/headroom/admit"
)

// Acquire admits a request, perhaps after a short wait, or returns a *Refusal
// or the context's error. The caller must finish the permit with Done.
func (g *Guard) Acquire(ctx context.Context, request Request) (Permit, error) {
	return g.enter(ctx, &request, adaptive.Refusable)
}

// Wait is Acquire for a queue consumer or a batch job, which must drop nothing.
// Callers take turns, first in, first out, under a cap that starts small, grows
// while that adds throughput, and is kept when idle. Give workers a route of
// their own, because the cap holds for every request on it.
//
// A check that would refuse is asked again after its RetryAfter, in no order.
// Wait fails only with the context's error, or with a *Refusal that waiting
// cannot end: one with no RetryAfter, as from a deny list, or Close.
//
// In modes Shadow and Off nothing waits, so nothing bounds the workers.
func (g *Guard) Wait(ctx context.Context, request Request) (Permit, error) {
	return g.enter(ctx, &request, adaptive.Worker)
}

// Pace is Wait for the further steps of work that was admitted already, such as
// the messages of a stream. It skips the checks, and holds work back only once
// its route is queueing.
func (g *Guard) Pace(ctx context.Context, request Request) (Permit, error) {
	return g.enter(ctx, &request, adaptive.Paced)
}

// Do runs work under a permit from Acquire. A panic frees the slot and goes on.
// An error returned after ctx has ended counts as OutcomeAbandoned, even if it
// does not wrap the context's.
func (g *Guard) Do(ctx context.Context, request Request, work func(context.Context) error) error {
	permit, err := g.Acquire(ctx, request)
	if err != nil {
		return err
	}
	return permit.run(ctx, work)
}

// Limit returns how many requests of a route may be in flight now, or 0 if it
// has no cap, as before its first Wait. A consumer can size its next fetch by it.
func (g *Guard) Limit(route string) int { return g.gate.Limit(route) }

// RefuseEarly returns a refusal, and counts it, if the request's cap is full
// and overloaded; otherwise nil, and the request still needs Acquire. It never
// waits and takes no slot, so it can run before a request is decoded. It runs
// no check either, so it misses a priority, tenant or exemption that rules give.
func (g *Guard) RefuseEarly(request Request) *Refusal {
	if g.plan.Load().mode != Enforce {
		return nil
	}
	return g.gate.RefuseEarly(&request)
}

func (g *Guard) enter(ctx context.Context, request *Request, manner adaptive.Manner) (Permit, error) {
	plan := g.plan.Load()
	if plan.mode == Off {
		return Permit{}, passUnguarded(ctx, plan, manner)
	}
	s, _ := g.slots.Get().(*slot)
	var err error
	if len(plan.checks) == 0 && !g.systemArmed() || manner == adaptive.Paced {
		err = g.gate.Enter(ctx, &s.place, request, manner)
	} else {
		s.checked, s.admission.Request = true, *request
		err = g.enterChecked(ctx, plan, s, manner)
		*request = s.admission.Request
	}
	if len(plan.observers) > 0 {
		observe(ctx, plan, s, request, err)
	}
	if err != nil {
		s.recycle()
		return Permit{}, err
	}
	return Permit{s, s.generation.Load()}, nil
}

// passUnguarded lets everything pass but a worker that has to stop. Its loop
// ends only on an error, and would otherwise start its whole backlog at once.
func passUnguarded(ctx context.Context, plan *plan, manner adaptive.Manner) error {
	switch {
	case manner != adaptive.Worker:
		return nil
	case plan.closed:
		return &Refusal{Reason: admit.ReasonClosed}
	}
	return ctx.Err()
}
