// Package meter counts units against a limit. It holds the rate algorithms, the
// bounded table of keys, and the interface behind which a limit is counted
// either in this process or in a store that a fleet shares.
package meter

import "time"

// Algorithm is a way of counting. Package quota describes each.
type Algorithm uint8

// The algorithms.
const (
	TokenBucket Algorithm = iota
	FixedWindow
	SlidingLog
	SlidingWindow
	WeightedWindow
	Pacing
	WarmUp
)

// String returns the name that the algorithm has in a rules file.
func (a Algorithm) String() string {
	return [...]string{
		"token_bucket", "fixed_window", "sliding_log", "sliding_window", "weighted_window", "pacing", "warm_up", "unknown",
	}[min(a, WarmUp+1)]
}

// Limit is a valid limit of Count units in each Per, with its defaults filled in.
type Limit struct {
	Algorithm Algorithm
	Count     int64
	Per       time.Duration
	// Burst is the most units that can pass at one instant.
	Burst int64
	// Paced says that starts are spaced out, as in pacing and in a warm-up that may delay.
	Paced      bool
	WarmUp     time.Duration
	ColdFactor float64
}

// Verdict is a counter's answer. With four fields it stays in registers; a
// fifth, for OK, made every decision a third slower.
type Verdict struct {
	// Wait is the delay before admitted work may start, or the time until refused work would pass.
	Wait time.Duration
	// Remaining is the units left, and Reset the time until there are more.
	Remaining int64
	Reset     time.Duration
	// Mark tells Refund when the units were taken. It is 0 if they were not.
	Mark int64
}

// OK reports whether the units were taken.
func (v Verdict) OK() bool { return v.Mark != 0 }

// Counter counts one limit for each key. It is safe for concurrent use. A key's
// memory is reused after the call, so a counter must copy any that it keeps.
type Counter interface {
	// Take takes all of the units or none. They are 1 or more and, unless the
	// limit is paced, at most the burst. Work may be admitted with a delay of up to maxWait.
	Take(key string, units int64, maxWait time.Duration) Verdict
	// Refund gives back the units of one admitting Take.
	Refund(key string, units, mark int64)
}

// Spec is what a counter is made from.
type Spec struct {
	// Name tells one rule's counts from another's.
	Name  string
	Limit Limit
	// MaxKeys bounds the keys tracked. It is 1 if every call has the same key.
	MaxKeys int
	// Waits says that the rule delays requests.
	Waits     bool
	Sharing   Sharing
	OnFailure Failure
}

// Sharing is how a store is asked. Package quota describes each way.
type Sharing uint8

// The ways of sharing.
const (
	Auto Sharing = iota
	Exact
	Leased
)

// Failure is what a counter does while its store is down.
type Failure uint8

// The failure policies.
const (
	LocalShare Failure = iota
	AllowAll
	RefuseAll
)

// Store makes counters that live outside the process. Its values must be comparable.
type Store interface {
	Counter(spec Spec) Counter
}

// Clock reads nanoseconds since 1970. It starts from the wall clock, so that
// windows align with it, and from then on ignores the wall clock's steps.
type Clock struct {
	start time.Time
	base  int64
}

// NewClock returns a running clock.
func NewClock() Clock {
	start := time.Now()
	return Clock{start, start.UnixNano()}
}

// Now returns the time.
func (c *Clock) Now() int64 { return c.base + int64(time.Since(c.start)) }

// Forever is longer than any real wait, and short enough to add to a time.
const Forever = 50 * 365 * 24 * time.Hour

// slack absorbs rounding, so that 3/s yields three tokens after exactly a second.
const slack = 1e-6

// Span rounds nanoseconds up to a duration.
func Span(nanoseconds float64) time.Duration {
	if nanoseconds > float64(Forever) {
		return Forever
	}
	return time.Duration(nanoseconds + 0.999)
}
