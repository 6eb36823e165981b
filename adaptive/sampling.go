package adaptive

// Timing a request takes the gate's lock, so of a busy route with no cap only a sample is timed.
const (
	// A route has between timedPerSecond and twice as many of its requests timed.
	timedPerSecond = 1000
	// When all routes together have more than mostTimedPerSecond, each has fewer, by up to maxThinning.
	mostTimedPerSecond, maxThinning = 100_000, 16
	// maxStride bounds how many requests pass unseen after a route's rate falls.
	maxStride = 256
)

// thinning bounds the work under the lock when very many routes are busy.
type thinning struct {
	factor, since float64
	timed         int
}

// count notes a timed request and returns how many a second each route may have.
func (t *thinning) count(now float64) float64 {
	const window = 0.1
	t.timed++
	if elapsed := now - t.since; elapsed > window {
		t.factor = clamp(t.factor*float64(t.timed)/elapsed/mostTimedPerSecond, 1, maxThinning)
		t.since, t.timed = now, 0
	}
	return timedPerSecond / max(t.factor, 1)
}

func (r *route) timeAll() { r.skip.Store(0) }

// stride returns how many requests a timed one stands for, and fits it to the route's rate.
func (r *route) stride(now, perSecond float64) int {
	const batch = 32
	stride := r.skip.Load() + 1
	r.strideTimed++
	switch batches := (now - r.strideSince) * perSecond / batch; {
	case r.group.capping():
		return 1
	case batches > 4:
		r.timeAll()
	case r.strideTimed < batch:
		return int(stride)
	case batches < 0.5 && r.weight > 0:
		r.skip.Store(min(2*stride, maxStride) - 1)
	case batches > 1.5:
		r.skip.Store(max(stride/2, 1) - 1)
	}
	r.strideSince, r.strideTimed = now, 0
	return int(stride)
}
