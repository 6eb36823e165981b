package adaptive

// schedulerWatch makes the queue in Go's scheduler visible. When the CPU is
// full, requests wait there, before any middleware: in-flight stays near
// GOMAXPROCS and handlers look fast. So while the runtime reports a backlog, an
// admitted request takes its slot, starts its clock and yields once. Those
// behind it then reach the gate, and their delay is latency like any other.
type schedulerWatch struct {
	readAt, backlogAt float64
	// usual is the recent backlog, and background the part that a probe showed
	// not to be requests. Yielding to that only adds delay.
	usual, background float64
	quietSince        float64
}

const (
	backlogInterval = 0.002
	backlogMemory   = 0.2
	// backlogThreshold is in runnable goroutines for each of GOMAXPROCS.
	backlogThreshold = 2
)

func (g *Gate) watchScheduler() {
	w := &g.scheduler
	if g.system == nil || g.now < w.readAt+backlogInterval {
		return
	}
	backlog := g.system.Backlog()
	w.readAt = g.now
	w.usual += (backlog - w.usual) / 8
	if backlog > backlogThreshold+w.background {
		w.backlogAt = g.now
	}
	if w.usual >= 0.5 {
		w.quietSince = g.now
	} else if g.now > w.quietSince+1 {
		w.background = 0
	}
	memory := backlogMemory
	for _, grp := range g.groups {
		if grp.local && grp.overloaded() {
			// The cap keeps the backlog away. It would be back unseen without the yield.
			memory = max(memory, 1, 20*grp.latency)
		}
	}
	if yield := w.backlogAt > 0 && g.now < w.backlogAt+memory; yield != g.yielding.Load() {
		g.yielding.Store(yield)
	}
}

func (g *Gate) muteScheduler() {
	if w := &g.scheduler; g.yielding.Load() {
		w.background, w.backlogAt = max(1.5*w.background, 3*w.usual), 0
		g.yielding.Store(false)
	}
}
