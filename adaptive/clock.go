package adaptive

import "time"

// Clock is the gate's time. Set one only to simulate.
type Clock interface {
	// Now is monotonic time since any fixed moment.
	Now() time.Duration
	// Wall is the time of day, by which the instances of a fleet probe together.
	Wall() time.Time
	// After calls wake once, after delay and never from within the call.
	After(delay time.Duration, wake func()) (stop func() bool)
}

type systemClock struct{ start time.Time }

func (c systemClock) Now() time.Duration { return time.Since(c.start) }
func (systemClock) Wall() time.Time      { return time.Now() }

func (systemClock) After(delay time.Duration, wake func()) func() bool {
	return time.AfterFunc(delay, wake).Stop
}

func (g *Gate) readClock() float64 { return float64(g.clock.Now()) / float64(time.Second) }

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

func clamp(value, low, high float64) float64 { return min(max(value, low), high) }

// blend moves mean towards value by weight, or starts it there.
func blend(mean, value, weight float64) float64 {
	if mean == 0 {
		return value
	}
	return mean + weight*(value-mean)
}
