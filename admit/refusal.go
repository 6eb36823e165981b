package admit

import (
	"errors"
	"time"
)

// ErrRefused matches every *Refusal under errors.Is.
var ErrRefused = errors.New("headroom: refused")

// Reason is the short, stable name of why a request was refused. It appears in
// replies and metric labels, so a check of your own must use only a few.
type Reason string

// The reasons that Headroom's own mechanisms give.
const (
	ReasonOverload    Reason = "overload"     // the adaptive cap is full
	ReasonDeadline    Reason = "deadline"     // the cap is full and the deadline cannot be met
	ReasonSystem      Reason = "system"       // a system ceiling; Rule names the signal
	ReasonRateLimit   Reason = "rate_limit"   // a rate quota
	ReasonConcurrency Reason = "concurrency"  // a bulkhead
	ReasonDenied      Reason = "denied"       // an allow or deny list
	ReasonBreakerOpen Reason = "breaker_open" // a circuit breaker
	ReasonThrottled   Reason = "throttled"    // a client holds back because its server refuses
	ReasonDownstream  Reason = "downstream"   // a service further down refused
	ReasonFeatureOff  Reason = "feature_off"  // a switch or a degradation level
	ReasonClosed      Reason = "closed"       // the guard was closed, and the request waited or is a worker's
)

// Refusal is the error of a request that was turned away before its work began.
// Treat it as read-only: one value may be shared between requests.
type Refusal struct {
	Reason Reason
	// Rule names the rule, signal or group of routes that refused.
	Rule string
	// RetryAfter is how long to wait before trying again, or 0 if waiting will not help.
	RetryAfter time.Duration
	// Quota is set when a rate quota refused.
	Quota Quota
}

func (r *Refusal) Error() string {
	text := "headroom: refused: " + string(r.Reason)
	if r.Rule != "" {
		text += " (" + r.Rule + ")"
	}
	if r.RetryAfter > 0 {
		text += "; retry in " + max(r.RetryAfter.Round(time.Millisecond), time.Millisecond).String()
	}
	return text
}

// Is matches ErrRefused, and a *Refusal with the same reason whose rule is the same or empty.
func (r *Refusal) Is(target error) bool {
	if other, ok := target.(*Refusal); ok {
		return other.Reason == r.Reason && (other.Rule == "" || other.Rule == r.Rule)
	}
	return target == ErrRefused
}

// Quota is the state of one rate quota after a decision, as RateLimit headers
// report it. The zero value means that no quota applied.
type Quota struct {
	Rule      string
	Limit     int64
	Window    time.Duration
	Remaining int64
	// Reset is the time until more is available.
	Reset time.Duration
}
