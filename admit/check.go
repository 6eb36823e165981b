package admit

import (
	"context"
	"slices"
	"time"
)

// Check may refuse a request before it reaches the adaptive gate. Checks run in
// order on the request's goroutine, concurrently with other requests.
type Check interface {
	// Check returns nil to let the request go on, or a *Refusal. It must not
	// keep the admission, which is reused, and should ask for a wait through
	// Admission.Delay, which shadow mode skips, instead of blocking.
	Check(ctx context.Context, admission *Admission) *Refusal
}

// CheckFunc is a Check in the form of a function.
type CheckFunc func(ctx context.Context, admission *Admission) *Refusal

// Check calls f.
func (f CheckFunc) Check(ctx context.Context, admission *Admission) *Refusal {
	return f(ctx, admission)
}

// Holder is something that a check has taken from on a request's behalf. For
// each Admission.Hold, exactly one of its methods is called, once.
type Holder interface {
	// Refund gives back what was taken, because the work never began.
	Refund(token, units int64)
	// Release reports that the work ended.
	Release(token int64, outcome Outcome)
}

// Admission is one request on its way through the checks.
type Admission struct {
	// Request may be changed by a check, to set a priority or a tenant.
	Request Request
	// Exempt, once set, skips the remaining checks and the gate.
	Exempt bool
	// Delay is how long the request must wait before it starts. A check may only raise it.
	Delay time.Duration
	// Quota is the tightest rate quota that let the request pass.
	Quota Quota
	// Shadowed is the first refusal that was counted and not enforced.
	Shadowed *Refusal

	holds []hold
}

type hold struct {
	holder       Holder
	token, units int64
}

// Hold records that the request took units from holder. The token is the
// holder's own and is handed back to it.
func (a *Admission) Hold(holder Holder, token, units int64) {
	a.holds = append(a.holds, hold{holder, token, units})
}

// Refund undoes every hold, latest first.
func (a *Admission) Refund() {
	for i := len(a.holds) - 1; i >= 0; i-- {
		h := a.holds[i]
		h.holder.Refund(h.token, h.units)
	}
	a.dropHolds()
}

// Release tells every holder how the work ended.
func (a *Admission) Release(outcome Outcome) {
	for _, h := range a.holds {
		h.holder.Release(h.token, outcome)
	}
	a.dropHolds()
}

// ReleaseHolder is Release for one holder only.
func (a *Admission) ReleaseHolder(holder Holder, outcome Outcome) {
	a.holds = slices.DeleteFunc(a.holds, func(h hold) bool {
		if h.holder == holder {
			holder.Release(h.token, outcome)
		}
		return h.holder == holder
	})
}

// Reset readies the admission for another request and keeps its memory.
func (a *Admission) Reset() { *a = Admission{holds: a.holds[:0]} }

func (a *Admission) dropHolds() {
	clear(a.holds)
	a.holds = a.holds[:0]
}
