package adaptive

import "math"

// surge catches a sudden queue about twice as soon as overdue requests do. It
// follows the requests that start while a route holds far more than usual. With
// no queue, two in three end within a little over the baseline; in a queue, none.
type surge struct {
	// since is when it began, or 0.
	since          float64
	prompt, behind int
}

// surgeMark is the age that about one request in four passes when there is no queue.
func (b *baseline) surgeMark() float64 { return b.mean*(1+0.6*math.Sqrt(b.spread)) + jitter }

// watchSurge reports whether a request that has just started is part of a surge.
func (r *route) watchSurge(now float64) bool {
	if r.group.adaptive() || r.weight < 4*firstLesson || float64(r.held) < 2*r.usualHeld+6 {
		r.surge.since = 0
		return false
	}
	if r.surge.since == 0 || now > r.surge.since+4*r.slowMark {
		r.surge = surge{since: now}
	}
	return true
}

// weighSurge counts a request of a surge that has ended before the mark, or passed it.
func (g *Gate) weighSurge(s *Slot, prompt bool) {
	r := s.route
	s.surging = false
	switch surge := &r.surge; {
	case r.group.adaptive() || surge.since == 0:
	case prompt:
		surge.prompt++
	case s.start >= surge.since:
		if surge.behind++; surge.behind >= 10+4*surge.prompt {
			g.trip([]*route{r}, nil)
		}
	}
}
