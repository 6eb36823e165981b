package admit

import "time"

// Decision is what a guard decided about one request.
type Decision struct {
	Route    string
	Priority Priority
	// Waited is the time from asking to the decision.
	Waited time.Duration
	// Refusal is nil for an admitted request.
	Refusal *Refusal
	// Shadow says that Refusal was counted and not enforced.
	Shadow bool
	// Cancelled says that the caller gave up before a decision.
	Cancelled bool
}
