package adaptive

// belief is what a group's probes and rounds have shown about its latency.
type belief struct {
	// proven says that latency has been seen to follow concurrency.
	proven bool
	// confirmed says that a probe drained the queue and found the baseline right.
	confirmed bool
	// doubts is how many more grid probes must agree before it is. In a fleet, one may be too shallow.
	doubts int
	// descending says that the last probe found the baseline far too high.
	descending bool
	// aim is latency over baseline where the law holds it.
	aim float64

	company
	raises
}

// company is the evidence on whether other instances share the bottleneck.
type company struct {
	// solo counts up when a probe off the grid drains the queue, and down when it does not.
	solo int
	// gridWorks says that a grid probe has drained the queue. With skewed clocks none does.
	gridWorks bool
	// fruitless counts the grid probes in a row that drained nothing.
	fruitless int
}

const doubtfulProbes = 3

func (c *company) alone() bool  { return c.solo >= 2 }
func (c *company) shared() bool { return c.solo <= -2 }

func (b *belief) doubtBaselines() { b.confirmed, b.doubts = false, doubtfulProbes }

// weighCompany takes in whether a routine probe drained the queue.
func (b *belief) weighCompany(onGrid, drained bool, above, low reading) {
	switch {
	case onGrid && drained:
		b.gridWorks, b.fruitless = true, 0
	case onGrid:
		if low.ratio() > 0.85*above.ratio() {
			b.fruitless++
		}
	case drained && low.ratio() < 1.25:
		if b.confirmed || b.solo > 0 { // the first probes of instances that began together coincide
			b.solo = min(max(b.solo, 0)+1, 3)
		}
	case !b.confirmed && !b.alone():
		b.solo -= 2
	case !b.alone():
		b.solo--
	}
}
