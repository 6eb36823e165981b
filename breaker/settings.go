package breaker

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"
	"unicode/utf8"
)

// Trigger is the measure that opens a breaker.
type Trigger uint8

// The triggers.
const (
	// ErrorRatio is failed calls over all calls.
	ErrorRatio Trigger = iota
	// ErrorCount is the number of failed calls.
	ErrorCount
	// SlowRatio is calls that took longer than Settings.Slow, failed or not, over all calls.
	SlowRatio
)

func (t Trigger) String() string {
	return [...]string{"error_ratio", "error_count", "slow_ratio"}[min(t, SlowRatio)]
}

// Scope says which calls share one breaker of a Set.
type Scope uint8

// The scopes.
const (
	// PerInstance keeps a breaker for each address that is called. On a guard,
	// which serves as one instance, it is the same as PerService.
	PerInstance Scope = iota
	// PerRoute keeps a breaker for each route.
	PerRoute
	// PerService keeps one breaker for all calls.
	PerService
)

const (
	maxWindowCalls = 1_000_000
	maxBuckets     = 1000
	// outageCalls failures in a row befall a dependency with 2% errors once in 300 million calls.
	outageCalls = 5
)

// Settings say when a breaker opens and closes. The zero value is a good
// default. Settings can be compared with ==.
type Settings struct {
	// Name appears in refusals, events and metrics. Default: "breaker".
	Name string
	// Scope matters only in a Set. Default: PerInstance.
	Scope Scope
	// Trigger is what Threshold applies to. Default: ErrorRatio.
	Trigger Trigger
	// Threshold opens the breaker when it is reached. Default: 0.5 for a ratio, 5 for a count.
	Threshold float64
	// Above makes the breaker open only past Threshold, or at a slow ratio of 1.
	// A Threshold of 0 then means 0, not the default.
	Above bool
	// Slow is the longest that a call may take and not be slow. SlowRatio needs it.
	Slow time.Duration
	// Window is how long a call counts. Default: 10 s, unless WindowCalls is set.
	Window time.Duration
	// Buckets is the number of steps in which Window moves on. Default: 10.
	Buckets int
	// WindowCalls counts the last so many calls, however old, in place of Window.
	WindowCalls int
	// MinCalls is the fewest calls in the window that can open the breaker.
	// Default: 20, or WindowCalls if that is less; 1 for ErrorCount.
	MinCalls int
	// Outage also opens the breaker once every call, and five at least, has
	// failed for this long, so that a window full of earlier successes cannot
	// hide a dead dependency. Default: 1 s if Trigger, Threshold, Above and
	// MinCalls are all left unset, and otherwise none.
	Outage time.Duration
	// OpenFor is how long an open breaker refuses before it probes. Default: 10 s.
	OpenFor time.Duration
	// Probes is the number of calls that a half-open breaker lets through. Default: 3.
	Probes int
	// ProbeSuccesses is how many of them must succeed. Default: more than half.
	ProbeSuccesses int
}

// Validate names the first bad setting and its fix.
func (s Settings) Validate() error {
	return cmp.Or(s.validateSigns(), s.validateTrigger(), s.withDefaults().validateSizes())
}

func (s Settings) validateSigns() error {
	for _, field := range []struct {
		name  string
		value int64
	}{
		{"Slow", int64(s.Slow)}, {"Window", int64(s.Window)}, {"Outage", int64(s.Outage)}, {"OpenFor", int64(s.OpenFor)},
		{"Buckets", int64(s.Buckets)}, {"WindowCalls", int64(s.WindowCalls)}, {"MinCalls", int64(s.MinCalls)},
		{"Probes", int64(s.Probes)}, {"ProbeSuccesses", int64(s.ProbeSuccesses)},
	} {
		if field.value < 0 {
			return fmt.Errorf("%s is negative; set it above 0, or leave it out for the default", field.name)
		}
	}
	return nil
}

func (s Settings) validateTrigger() error {
	switch {
	case !utf8.ValidString(s.Name):
		return fmt.Errorf("Name is %q; write it in UTF-8", s.Name)
	case s.Scope > PerService:
		return fmt.Errorf("Scope is %d; use PerInstance, PerRoute or PerService", s.Scope)
	case s.Trigger > SlowRatio:
		return fmt.Errorf("Trigger is %d; use ErrorRatio, ErrorCount or SlowRatio", s.Trigger)
	case s.Threshold < 0 || math.IsNaN(s.Threshold) || math.IsInf(s.Threshold, 0):
		return fmt.Errorf("Threshold is %v; set it above 0, or leave it out for the default", s.Threshold)
	case s.Trigger != ErrorCount && s.Threshold > 1:
		return fmt.Errorf("Threshold is %v; a ratio is at most 1, as in 0.5 for 50%%", s.Threshold)
	case s.Trigger == SlowRatio && s.Slow == 0:
		return errors.New("Slow is 0; set the time above which a call is slow")
	case s.Trigger != SlowRatio && s.Slow != 0:
		return fmt.Errorf("Slow is %v but Trigger is %v; set Trigger to SlowRatio, or leave Slow out", s.Slow, s.Trigger)
	}
	return nil
}

func (s Settings) validateSizes() error {
	switch {
	case s.WindowCalls > 0 && (s.Window != 0 || s.Buckets != 0):
		return errors.New("WindowCalls is set beside Window or Buckets; count by calls or by time, not both")
	case s.WindowCalls > maxWindowCalls:
		return fmt.Errorf("WindowCalls is %d; set it to %d or less, or use Window", s.WindowCalls, maxWindowCalls)
	case s.WindowCalls > 0 && s.MinCalls > s.WindowCalls:
		return fmt.Errorf("MinCalls is %d, which a window of %d calls never holds; lower it", s.MinCalls, s.WindowCalls)
	case s.WindowCalls > 0 && s.Trigger == ErrorCount && s.Threshold > float64(s.WindowCalls):
		return fmt.Errorf("Threshold is %v, which a window of %d calls never holds; lower it", s.Threshold, s.WindowCalls)
	case s.Buckets > maxBuckets:
		return fmt.Errorf("Buckets is %d; set it to %d or less", s.Buckets, maxBuckets)
	case s.WindowCalls == 0 && s.Window < time.Millisecond:
		return fmt.Errorf("Window is %v; set it to 1ms or more, with a unit, as in 10*time.Second", s.Window)
	case s.ProbeSuccesses > s.Probes:
		return fmt.Errorf("ProbeSuccesses is %d, above the %d of Probes; lower the first or raise the second", s.ProbeSuccesses, s.Probes)
	}
	return nil
}

func (s Settings) withDefaults() Settings {
	if s.Trigger == ErrorRatio && s.Threshold == 0 && !s.Above && s.MinCalls == 0 {
		s.Outage = cmp.Or(s.Outage, time.Second)
	}
	threshold, minCalls := 0.5, min(20, cmp.Or(s.WindowCalls, 20))
	if s.Trigger == ErrorCount {
		threshold, minCalls = 5, 1
	}
	if !s.Above {
		s.Threshold = cmp.Or(s.Threshold, threshold)
	}
	if s.WindowCalls == 0 {
		s.Window, s.Buckets = cmp.Or(s.Window, 10*time.Second), cmp.Or(s.Buckets, 10)
	}
	s.Name = cmp.Or(s.Name, "breaker")
	s.MinCalls = cmp.Or(s.MinCalls, minCalls)
	s.OpenFor = cmp.Or(s.OpenFor, 10*time.Second)
	s.Probes = cmp.Or(s.Probes, 3)
	s.ProbeSuccesses = cmp.Or(s.ProbeSuccesses, s.Probes/2+1)
	return s
}

// isBad reports whether the trigger holds a call against the dependency.
func (s *Settings) isBad(ending Ending) bool {
	if s.Trigger == SlowRatio {
		return ending.Took > s.Slow
	}
	return ending.Result == Failure
}

// reached reports whether a window with these counts opens the breaker.
func (s *Settings) reached(counts tally) bool {
	if counts.bad == 0 || counts.calls < int64(s.MinCalls) {
		return false
	}
	measure := float64(counts.bad)
	if s.Trigger != ErrorCount {
		measure /= float64(counts.calls)
	}
	if s.Above && (s.Trigger != SlowRatio || measure < 1) {
		return measure > s.Threshold
	}
	return measure >= s.Threshold
}
