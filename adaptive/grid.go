package adaptive

import "math"

// An instance that shares its bottleneck cannot drain the others' queue. So it
// probes in windows on a grid of the wall clock, and all drain together with no
// message between them. Windows are powers of two long, so the grids of
// instances that choose different lengths still coincide.
const (
	// Windows are mainGrid windows apart, or fineGrid while a baseline is in doubt.
	mainGrid, fineGrid = 32, 4
)

// windowFor depends on the baseline alone, because that is what a fleet agrees on.
func windowFor(baseline float64) float64 {
	_, exponent := math.Frexp(max(8*baseline, 0.2))
	return math.Ldexp(1, exponent)
}

// wallClock follows the wall clock without reading it for each request.
type wallClock struct{ offset, readAt float64 }

// wall returns the time of day in seconds.
func (g *Gate) wall() float64 {
	if w := &g.wallClock; w.offset == 0 || g.now > w.readAt+1 {
		w.offset, w.readAt = float64(g.clock.Wall().UnixMicro())/1e6-g.now, g.now
	}
	return g.now + g.wallClock.offset
}

// dip is a route's latency early in the grid's windows. An instance that
// started during a fleet's overload has the fleet's queue in its baseline, and
// may never have a cap of its own. It learns better while the others probe.
type dip struct {
	running, count int
	latency        float64
}

func (g *Gate) watchDip(s *Slot) {
	r := s.route
	if r.mean < jitter/2 {
		return
	}
	windows := g.wall() / windowFor(r.mean)
	apart := float64(mainGrid)
	if g.now-g.born < 2000*r.mean {
		apart = fineGrid
	}
	// Its own window may be twice as long as the others'.
	if phase := windows - apart*math.Floor(windows/apart); phase > 0.2 && phase < 0.5 {
		s.inDip = true
		r.dip.running++
	}
}

// leaveDip takes a latency of 0 for a request that gave none.
func (s *Slot) leaveDip(latency float64) {
	if !s.inDip {
		return
	}
	r, d := s.route, &s.route.dip
	s.inDip = false
	if d.running--; latency > 0 {
		d.count, d.latency = d.count+1, d.latency+latency
	}
	n := float64(d.count)
	if d.running > 0 || n < 4+20*r.spread {
		return
	}
	if mean := d.latency / n; math.Log(0.85*r.mean/mean) > 2.5*math.Sqrt(r.spread/n) {
		if g := r.group.gate; r.beforeRaise == 0 && mean < 0.7*r.mean {
			g.trouble.note(g.now)
		}
		r.set(mean, r.spread, n)
		r.beforeRaise = 0
	}
	*d = dip{}
}
