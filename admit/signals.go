package admit

// Reading is a measurement that may be unknown, as the zero value is.
type Reading struct {
	Value float64
	Known bool
}

// Known returns a reading of value.
func Known(value float64) Reading { return Reading{value, true} }

// Signals is the state of the machine, or of the container if there is one.
type Signals struct {
	// CPU is the share in use, 0 to 1, of the container's quota, or else of the machine.
	CPU Reading
	// OwnCPU is the share, 0 to 1, that this process uses of the CPU it may use.
	OwnCPU Reading
	// Throttled is the share of time, 0 to 1, in which a CPU quota held the container back.
	Throttled Reading
	// Memory is the share in use, 0 to 1, of the container's limit, or else of the machine.
	Memory Reading
	// Load is the machine's one-minute load average.
	Load Reading
	// Backlog is the number of runnable goroutines for each of GOMAXPROCS.
	Backlog Reading
}
