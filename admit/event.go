package admit

import "time"

// Event is one change of a cap or of a state, with its cause.
type Event struct {
	// Sequence counts a guard's events from 1, so a gap shows how many a reader missed.
	Sequence uint64
	Time     time.Time
	Kind     EventKind
	// Subject names what changed: a group of routes, a signal, a rule or a breaker.
	Subject string
	// Old and New are the values before and after. A cap that is not in force is "none".
	Old, New string
	// Reason is a short name from a fixed set, fit for a metric label.
	Reason string
	// Message is the change as a sentence, such as
	// "cap 48 -> 12: latency on GET /orders is 6.1 times its baseline".
	Message string
	// Inputs are the measurements behind the change.
	Inputs []Input
}

// Input is one measurement behind an event. Its name ends in its unit, as in "latency_seconds".
type Input struct {
	Name  string
	Value float64
}

// EventKind says what sort of thing changed.
type EventKind string

// The kinds of event.
const (
	EventLimit    EventKind = "limit"    // a cap was set, moved or lifted
	EventOverload EventKind = "overload" // a group of routes began or stopped refusing
	EventMode     EventKind = "mode"
	EventSystem   EventKind = "system" // a system ceiling began or stopped refusing
	EventRules    EventKind = "rules"  // rules were loaded or rejected
	EventStore    EventKind = "store"  // the store of shared quotas failed or came back
	EventBreaker  EventKind = "breaker"
	EventLevel    EventKind = "level" // a degradation level or a switch changed
)
