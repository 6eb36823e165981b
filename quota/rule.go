package quota

import (
	"context"
	"strings"

	"github.com/headroom/headroom/admit"
)

// Rule is what a Limiter, a Bulkhead and a List have in common. Give it to
// headroom.WithChecks to enforce it, and to Guard.AddSource to see it in snapshots.
type Rule interface {
	admit.Check
	admit.Source
	// State returns what the rule has decided so far.
	State() admit.LimitState
}

// rule is the part of each Rule that does not depend on how it decides.
type rule struct {
	name, description string
	key               Key
	when              Condition
	shadow, shared    bool
	tally             *tally
}

// inherit continues the totals of previous, which may be nil, and reports
// whether its keys mean the same as ours.
func (r *rule) inherit(previous *rule) (sameKeys bool) {
	if previous == nil {
		r.tally = new(tally)
		return false
	}
	r.tally = previous.tally
	return r.key.String() == previous.key.String()
}

// State returns what the rule has decided so far.
func (r *rule) State() admit.LimitState {
	return admit.LimitState{
		Name: strings.ToValidUTF8(r.name, "?"), Description: strings.ToValidUTF8(r.description, "?"),
		Shadow: r.shadow, Shared: r.shared,
		Passed: r.tally.passed.total.Load(), Refused: r.tally.refused.total.Load(), Keys: r.tally.busiest(),
	}
}

// Report adds the rule's state to a snapshot.
func (r *rule) Report(snapshot *admit.Snapshot) {
	snapshot.Rules.Limits = append(snapshot.Rules.Limits, r.State())
}

func (r *rule) covers(ctx context.Context, request *admit.Request) bool {
	return r.when == nil || r.when(ctx, request)
}

func (r *rule) count(key string, passed bool) {
	if passed {
		r.tally.passed.add(key, r.key.secret)
	} else {
		r.tally.refused.add(key, r.key.secret)
	}
}

// refuse returns the refusal, unless the rule is in shadow and only notes it.
func (r *rule) refuse(admission *admit.Admission, refusal *admit.Refusal) *admit.Refusal {
	if !r.shadow {
		return refusal
	}
	if admission.Shadowed == nil {
		admission.Shadowed = refusal
	}
	return nil
}
