package adaptive

import "math"

// surgeRun is how many requests in a row must pass the surge mark.
const surgeRun = 9

// surge catches a sudden queue sooner than overdue requests do. It follows the
// requests that start while a route holds far more than usual. With no queue,
// three in four end within a little over the baseline; in a queue, none does.
type surge struct {
	// promptStart is the latest start of one that ended within the mark.
	promptStart float64
	// behind counts those that started after it and passed the mark.
	behind int
}

func (b *baseline) surgeMark() float64 { return b.mean*(1+0.6*math.Sqrt(b.spread)) + jitter }

// isSurging reports whether a request that has just started is one to follow.
func (r *route) isSurging() bool {
	if r.group.adaptive() || r.weight < 4*firstLesson || float64(r.held) < 2*r.usualHeld+6 {
		r.surge.behind = 0
		return false
	}
	return true
}

// weighSurge counts a followed request that has ended within the mark, or passed it.
func (g *Gate) weighSurge(s *Slot, prompt bool) {
	r := s.route
	s.surging = false
	switch {
	case r.group.adaptive() || s.start <= r.surge.promptStart:
	case prompt:
		r.surge = surge{promptStart: s.start}
	default:
		if r.surge.behind++; r.surge.behind >= surgeRun {
			r.surge.behind = 0
			g.trip([]*route{r}, nil)
		}
	}
}
