package rules

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/quota"
)

// related is a limit with "counts": some routes use up its quota, and others
// are refused while it is used up. As a check it is the second half.
type related struct {
	rule quota.Rule
	// tally stands in for the rule's own, which takes in both halves.
	tally  *relatedTally
	trials sync.Pool
}

type relatedTally struct{ passed, refused atomic.Uint64 }

func newRelated(rule quota.Rule, previous *related) *related {
	if previous == nil {
		return &related{rule: rule, tally: new(relatedTally)}
	}
	return &related{rule: rule, tally: previous.tally}
}

// Check asks for the request's cost and gives it straight back.
func (r *related) Check(ctx context.Context, admission *admit.Admission) *admit.Refusal {
	trial, _ := r.trials.Get().(*admit.Admission)
	if trial == nil {
		trial = new(admit.Admission)
	}
	trial.Request = admission.Request
	refusal := r.rule.Check(ctx, trial)
	if refusal == nil && trial.Shadowed == nil {
		r.tally.passed.Add(1)
	} else {
		r.tally.refused.Add(1)
	}
	if admission.Shadowed == nil {
		admission.Shadowed = trial.Shadowed
	}
	trial.Refund()
	trial.Reset()
	r.trials.Put(trial)
	return refusal
}

// charge returns the first half, which takes what it can and leaves no other trace.
func (r *related) charge() admit.CheckFunc {
	return func(ctx context.Context, admission *admit.Admission) *admit.Refusal {
		tightest, shadowed := admission.Quota, admission.Shadowed
		_ = r.rule.Check(ctx, admission)
		admission.Quota, admission.Shadowed = tightest, shadowed
		return nil
	}
}

func (r *related) Report(snapshot *admit.Snapshot) {
	state := r.rule.State()
	state.Description += ", used up by other routes"
	state.Passed, state.Refused, state.Keys = r.tally.passed.Load(), r.tally.refused.Load(), nil
	snapshot.Rules.Limits = append(snapshot.Rules.Limits, state)
}
