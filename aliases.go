package headroom

import "github.com/headroom/headroom/admit"

type (
	// Request describes one piece of work.
	Request = admit.Request
	// Priority orders requests under overload.
	Priority = admit.Priority
	// Refusal is the error of a request that was turned away.
	Refusal = admit.Refusal
	// Outcome is how admitted work ended.
	Outcome = admit.Outcome
	// Mode says what a guard does with its decisions.
	Mode = admit.Mode
	// Snapshot is a guard's state at one moment.
	Snapshot = admit.Snapshot
	// Event is one change of a cap or of a state.
	Event = admit.Event
	// Check may refuse a request before it reaches the gate.
	Check = admit.Check
	// CheckFunc is a Check in the form of a function.
	CheckFunc = admit.CheckFunc
	// Admission is one request on its way through the checks.
	Admission = admit.Admission
)

// The priorities. Normal is the zero value.
const (
	Sheddable = admit.Sheddable
	Normal    = admit.Normal
	Critical  = admit.Critical
)

// The modes. Enforce is the default.
const (
	Enforce = admit.Enforce
	Shadow  = admit.Shadow
	Off     = admit.Off
)

// The outcomes, as package admit describes them.
const (
	OutcomeSuccess    = admit.OutcomeSuccess
	OutcomeOverloaded = admit.OutcomeOverloaded
	OutcomeIgnored    = admit.OutcomeIgnored
	OutcomeAbandoned  = admit.OutcomeAbandoned
	OutcomeFailed     = admit.OutcomeFailed
)

// ErrRefused matches every *Refusal under errors.Is.
var ErrRefused = admit.ErrRefused

// Overloaded wraps err so that it counts as evidence of overload. A nil err stays nil.
func Overloaded(err error) error { return admit.Mark(err, OutcomeOverloaded) }

// Ignore wraps err so that it says nothing about load. A nil err stays nil.
func Ignore(err error) error { return admit.Mark(err, OutcomeIgnored) }
