// Package sim drives the real gate through a modelled service on virtual time.
package sim

import "github.com/headroom/headroom/admit"

// Service is a load and the bottlenecks that it meets. Times are in seconds.
type Service struct {
	Pools  []Pool
	Routes []Route
	// Instances is the number of gates, which share the pools. 0 means 1.
	Instances int
	// Skew is the largest error of an instance's wall clock.
	Skew float64
	// Restarts are the times at which instances, in turn, start afresh.
	Restarts []float64
	// Calm is the unscored time at the start, and Scored the time after it.
	Calm, Scored float64
	// Timeout is when a client hangs up.
	Timeout float64
	// Retries is how often a refused client tries again.
	Retries int
	// Burst is how many requests arrive at once. 0 means 1.
	Burst int
	// Backlog replaces arrivals by one worker loop with no end of jobs for the first route.
	Backlog bool
}

// Curve is a quantity over time. Time 0 is the end of the calm.
type Curve func(t float64) float64

// Flat is a constant.
func Flat(value float64) Curve { return func(float64) float64 { return value } }

// Steps is first until the first time in timesAndValues, then each value from its time on.
func Steps(first float64, timesAndValues ...float64) Curve {
	return func(t float64) float64 {
		value := first
		for i := 0; i < len(timesAndValues) && t >= timesAndValues[i]; i += 2 {
			value = timesAndValues[i+1]
		}
		return value
	}
}

// Pool is a first-in, first-out semaphore whose users leave when their client does.
type Pool struct {
	// Slots is its size. With none, it hangs.
	Slots Curve
}

// NoPool is the Pool of a route that only waits.
const NoPool = -1

// Route is one class of request.
type Route struct {
	Name     string
	Tenant   string
	Priority admit.Priority
	Pool     int
	// Rate is in requests a second, with Poisson arrivals.
	Rate Curve
	// Hold is the mean of the log-normal time that a request holds a slot or waits.
	Hold  Curve
	Sigma float64
	// Target is the latency within which a request is on time.
	Target Curve
}
