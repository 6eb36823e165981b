package meter

import "time"

// Slices is how many parts a sliding window is counted in.
const Slices = 10

// ring is the counts of the latest slices. A slice ages by its start, not by its last use.
type ring struct {
	index  int64
	counts [Slices]uint32
}

type slidingWindow struct{ count, width int64 }

// roll moves r to the slice that holds now, and returns the window's count.
func (l *slidingWindow) roll(r *ring, now int64) (total int64) {
	if index := now / l.width; index > r.index {
		for i := max(r.index, index-Slices) + 1; i <= index; i++ {
			r.counts[i%Slices] = 0
		}
		r.index = index
	}
	for _, count := range &r.counts {
		total += int64(count)
	}
	return total
}

// until returns how long it takes for units to leave the window.
func (l *slidingWindow) until(r *ring, now, units int64) time.Duration {
	next := r.index + 1
	for ; next < r.index+Slices; next++ {
		if units -= int64(r.counts[next%Slices]); units <= 0 {
			break
		}
	}
	return time.Duration(next*l.width - now)
}

func (l *slidingWindow) used(r *ring, now int64) float64 { return float64(l.roll(r, now)) }

func (l *slidingWindow) take(r *ring, now, units int64, _ time.Duration) Verdict {
	return l.takeFrom(l.count-l.roll(r, now), r, now, units)
}

func (l *slidingWindow) takeFrom(room int64, r *ring, now, units int64) Verdict {
	if units > room {
		wait := l.until(r, now, units-room)
		return Verdict{Wait: wait, Remaining: max(room, 0), Reset: wait}
	}
	r.counts[r.index%Slices] += uint32(units)
	return Verdict{Remaining: room - units, Reset: l.until(r, now, 1), Mark: r.index}
}

func (l *slidingWindow) refund(r *ring, now, units, index int64) {
	if l.roll(r, now); index > r.index-Slices {
		count := &r.counts[index%Slices]
		*count -= min(*count, uint32(units))
	}
}
