package adaptive

import (
	"runtime"

	"github.com/headroom/headroom/admit"
)

// schedulerWatch makes the queue in Go's scheduler visible. When the CPU is
// full, requests wait there, before any middleware: in-flight stays near
// GOMAXPROCS and handlers look fast. So while the runtime reports a backlog, an
// admitted request takes its slot, starts its clock and yields once. Those
// behind it then reach the gate, and their delay is latency like any other.
//
// Background goroutines make a backlog too, and then neither a yield nor a cap
// helps. They are suspected when the requests, at the CPU that each took in
// calmer times, cannot account for a full CPU.
type schedulerWatch struct {
	// backlogAt and clearAt are the latest readings with a backlog and with none.
	readAt, backlogAt, clearAt float64
	// usual is the recent backlog, in runnable goroutines for each of GOMAXPROCS.
	usual float64
	// arrivals counts requests since readAt; rate and slowRate follow it, a second.
	arrivals       int
	rate, slowRate float64
	// cost is the share of the CPU that one request a second takes, or 0 if unknown.
	cost, calmSince float64
	// noise is the delay that background goroutines explain.
	noise float64
}

const (
	backlogInterval  = 0.002
	backlogMemory    = 0.2
	backlogThreshold = 2
	// timeSlice is how long the runtime may let a goroutine run before it preempts it.
	timeSlice = 0.02
	// longestNoise is the most delay that is put down to background goroutines.
	longestNoise = 0.3
)

func (g *Gate) watchScheduler() {
	w := &g.scheduler
	elapsed := g.now - w.readAt
	if g.system == nil || elapsed < backlogInterval {
		return
	}
	backlog, rate := g.system.Backlog(), float64(w.arrivals)/elapsed
	w.readAt, w.arrivals = g.now, 0
	w.usual += (backlog - w.usual) * clamp(elapsed/0.1, 0.1, 1)
	w.rate += (rate - w.rate) * elapsed / (elapsed + 0.03)
	w.slowRate += (rate - w.slowRate) * elapsed / (elapsed + 0.5)

	if backlog < 1 {
		// Busy goroutines are always there. A backlog that has gone was a burst of requests.
		w.noise, w.clearAt = 0, g.now
	}
	if w.usual > 0.75 {
		w.calmSince = g.now
	} else if g.now > w.calmSince+1 && w.slowRate > 0 {
		if cpu := g.system.Signals().OwnCPU; cpu.Known {
			w.cost = max(cpu.Value, 1e-3) / w.slowRate
		}
	}
	if backlog > backlogThreshold {
		if delay := w.usual * float64(runtime.GOMAXPROCS(0)) / w.slowRate; delay > longestNoise && w.usual > 8*backlogThreshold {
			w.cost = 0 // a queue this long keeps growing: the requests have got heavier
		}
		if w.noise = 0; w.cost > 0 && w.cost*w.rate < 0.6 && !g.yielding.Load() {
			w.noise = min(2*timeSlice*max(w.usual, backlog), longestNoise, g.now-w.clearAt)
		} else {
			w.backlogAt = g.now
		}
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

// cpu is the container's CPU load. A quota that holds the container back is a full CPU.
func (g *Gate) cpu() admit.Reading {
	if g.system == nil {
		return admit.Reading{}
	}
	signals := g.system.Signals()
	if signals.Throttled.Value > 0.2 {
		return admit.Known(1)
	}
	return signals.CPU
}

// isCPUBound reports whether there is a backlog on a full CPU that is mostly this process's.
func (g *Gate) isCPUBound() bool {
	if !g.yielding.Load() {
		return false
	}
	// The readings lag an onset by some tenths of a second; the backlog does not.
	cpu, own := g.cpu(), g.system.Signals().OwnCPU
	full := cpu.Value > 0.85 || g.scheduler.cost*g.scheduler.rate > 1
	return !cpu.Known || !own.Known || full && own.Value > 0.4*cpu.Value
}

// blameBackground stops the yield, after a probe found that latency does not depend on the requests.
func (g *Gate) blameBackground() {
	if w := &g.scheduler; g.yielding.Load() {
		w.cost, w.backlogAt = 0.1/max(w.slowRate, 1), 0
		g.yielding.Store(false)
	}
}
