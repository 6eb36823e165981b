package adaptive

import "math"

// shareDoubling is how many latencies it takes for a share's bound to double.
const shareDoubling = 300

// share bounds the cap after an overloaded group has raised its baselines with no probe
// to confirm it. Slower work needs no more of a full pool's slots than before. If it was the
// fleet's queue instead, taking more would starve the others until they raised theirs too, without end.
type share struct {
	// slots is the concurrency before the first such raise, or 0 for no bound.
	slots           float64
	since, doubling float64
}

// keepShare starts or renews the bound, and returns it.
func (grp *group) keepShare(inFlight, latency float64) float64 {
	s := &grp.belief.share
	if s.slots == 0 {
		s.slots = inFlight
	}
	s.since, s.doubling = grp.gate.now, shareDoubling*latency
	return s.slots
}

// shareLimit returns the highest cap that the share allows. It loosens, because the pool may have grown.
func (grp *group) shareLimit() float64 {
	b, s := &grp.belief, &grp.belief.share
	doublings := (grp.gate.now - s.since) / s.doubling
	if s.slots == 0 || b.confirmed || b.alone() || doublings > 2 {
		*s = share{}
		return math.Inf(1)
	}
	return s.slots * math.Exp2(doublings)
}
