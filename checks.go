package headroom

import (
	"context"
	"time"

	"github.com/headroom/headroom/adaptive"
	"github.com/headroom/headroom/admit"
)

// enterChecked takes a request through the checks and then the gate. Unless it
// is admitted, the checks are refunded, also when one of them panics.
func (g *Guard) enterChecked(ctx context.Context, plan *plan, s *slot, manner adaptive.Manner) error {
	admission, admitted := &s.admission, false
	defer func() {
		if !admitted {
			admission.Refund()
		}
	}()
	if err := g.passChecks(ctx, plan, s, manner); err != nil {
		g.gate.CountRejected(&admission.Request, err)
		return err
	}
	if admission.Exempt {
		admitted = true
		return nil
	}
	if admission.Shadowed != nil {
		g.gate.CountShadowed(&s.place, &admission.Request, admission.Shadowed)
	}
	err := g.gate.Enter(ctx, &s.place, &admission.Request, manner)
	admitted = err == nil
	return err
}

func (g *Guard) passChecks(ctx context.Context, plan *plan, s *slot, manner adaptive.Manner) error {
	admission, asked := &s.admission, s.admission.Request
	for {
		refusal := g.firstRefusal(ctx, plan, admission)
		switch {
		case plan.mode != Enforce:
			if refusal != nil {
				admission.Refund()
				admission.Shadowed = refusal
			}
			return nil
		case refusal == nil:
			return g.delay(ctx, plan, s)
		case manner == adaptive.Refusable || refusal.RetryAfter <= 0:
			return refusal
		}
		admission.Refund()
		if err := s.sleep(ctx, plan, refusal.RetryAfter); err != nil {
			return err
		}
		if plan = g.plan.Load(); plan.closed {
			return &Refusal{Reason: admit.ReasonClosed}
		}
		admission.Reset()
		admission.Request = asked
	}
}

func (g *Guard) firstRefusal(ctx context.Context, plan *plan, admission *Admission) *Refusal {
	for _, check := range plan.checks {
		if refusal := check.Check(ctx, admission); refusal != nil || admission.Exempt {
			return refusal
		}
	}
	if g.systemArmed() {
		return g.system.Check(ctx, admission)
	}
	return nil
}

func (g *Guard) systemArmed() bool { return g.system != nil && g.system.Armed() }

// delay holds a request for as long as the checks asked, or until the guard stops enforcing.
func (g *Guard) delay(ctx context.Context, plan *plan, s *slot) error {
	for end := s.delayed + s.admission.Delay; s.delayed < end && plan.mode == Enforce; {
		if err := s.sleep(ctx, plan, end-s.delayed); err != nil {
			return err
		}
		if plan = g.plan.Load(); plan.closed {
			return &Refusal{Reason: admit.ReasonClosed}
		}
	}
	return nil
}

// sleep ends early when the plan is replaced, because the next may not ask for the wait.
func (s *slot) sleep(ctx context.Context, plan *plan, duration time.Duration) (err error) {
	start, timer := time.Now(), time.NewTimer(duration)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-plan.replaced:
	case <-ctx.Done():
		err = ctx.Err()
	}
	s.delayed += time.Since(start)
	return err
}
