package systemguard

import (
	"cmp"
	"fmt"
	"math"
	"time"
)

// Ceilings are fixed bounds on the whole process. A zero field sets no ceiling,
// except for Memory. A signal that cannot be read refuses nothing.
//
// CPU, Load and Latency are symptoms, so they let critical requests pass.
// InFlight and Rate hold for every priority.
type Ceilings struct {
	// CPU is a share, 0 to 1, of the container's quota, or else of the CPUs
	// that the process may run on. Above it, requests in flight are held to
	// the recent peak of completions a second times the recent lowest latency:
	// at 1,000/s and 20 ms, the 21st is refused.
	CPU float64
	// Load is the machine's one-minute load average. Above it, requests in
	// flight are held as for CPU.
	Load float64
	// Latency bounds the mean latency of the last second.
	Latency time.Duration
	// InFlight bounds the requests that are running or waiting for a slot.
	InFlight int
	// Rate bounds the requests a second, on average. One second's worth may come at once.
	Rate float64
	// Memory is the share, 0 to 1, of the container's limit, or else of the
	// machine, at which normal requests are refused. Only memory that cannot be
	// freed counts. Sheddable requests go up to 5% earlier, and critical ones
	// halfway from the ceiling to the limit. All go sooner while memory is
	// growing fast. 1 turns it off.
	//
	// Default: 0.9 in a container with a memory limit, raised while the process
	// sits steadily near it; none elsewhere.
	Memory float64
}

// Or returns c with each zero field taken from fallback.
func (c Ceilings) Or(fallback Ceilings) Ceilings {
	return Ceilings{
		CPU:      cmp.Or(c.CPU, fallback.CPU),
		Load:     cmp.Or(c.Load, fallback.Load),
		Latency:  cmp.Or(c.Latency, fallback.Latency),
		InFlight: cmp.Or(c.InFlight, fallback.InFlight),
		Rate:     cmp.Or(c.Rate, fallback.Rate),
		Memory:   cmp.Or(c.Memory, fallback.Memory),
	}
}

// needTraffic reports whether requests must be counted and timed.
func (c Ceilings) needTraffic() bool {
	return c.CPU > 0 || c.Load > 0 || c.Latency > 0 || c.InFlight > 0
}

const (
	lowestRate  = 0.001
	highestRate = 1e9
)

// Validate names the first bad ceiling and its fix.
func (c Ceilings) Validate() error {
	switch {
	case !within(c.CPU, 0, 1):
		return fmt.Errorf("CPU ceiling is %v; set a share from 0 to 1, such as 0.8 for 80%%", c.CPU)
	case !within(c.Load, 0, math.MaxFloat64):
		return fmt.Errorf("Load ceiling is %v; set a load average above 0, or 0 for no ceiling", c.Load)
	case c.Latency < 0:
		return fmt.Errorf("Latency ceiling is %v; set it above 0, or to 0 for no ceiling", c.Latency)
	case c.InFlight < 0:
		return fmt.Errorf("InFlight ceiling is %d; set it to 1 or more, or to 0 for no ceiling", c.InFlight)
	case c.Rate != 0 && !within(c.Rate, lowestRate, highestRate):
		return fmt.Errorf("Rate ceiling is %v; set %v to %.0f requests a second, or 0 for no ceiling", c.Rate, lowestRate, highestRate)
	case !within(c.Memory, 0, 1):
		return fmt.Errorf("Memory ceiling is %v; set a share from 0 to 1, such as 0.9 for 90%%", c.Memory)
	}
	return nil
}

// within is false for NaN.
func within(value, low, high float64) bool { return value >= low && value <= high }
