package meter

import (
	"slices"
	"time"
)

// history is the time at which each unit in the window was admitted, oldest first.
type history struct {
	times []int64
	// expired is how many of times have left the window.
	expired int
}

type slidingLog struct{ count, per int64 }

func (l *slidingLog) trim(h *history, now int64) (live []int64) {
	for h.expired < len(h.times) && h.times[h.expired] <= now-l.per {
		h.expired++
	}
	if h.expired > len(h.times)/2 {
		h.times, h.expired = h.times[:copy(h.times, h.times[h.expired:])], 0
	}
	return h.times[h.expired:]
}

func (l *slidingLog) used(h *history, now int64) float64 { return float64(len(l.trim(h, now))) }

func (l *slidingLog) take(h *history, now, units int64, _ time.Duration) Verdict {
	live := l.trim(h, now)
	room := l.count - int64(len(live))
	if units > room {
		wait := time.Duration(live[units-room-1] + l.per - now)
		return Verdict{Wait: wait, Remaining: room, Reset: wait}
	}
	for range units {
		h.times = append(h.times, now)
	}
	return Verdict{Remaining: room - units, Reset: time.Duration(h.times[h.expired] + l.per - now), Mark: now}
}

func (l *slidingLog) refund(h *history, now, units, takenAt int64) {
	live := l.trim(h, now)
	first, _ := slices.BinarySearch(live, takenAt)
	end, _ := slices.BinarySearch(live, takenAt+1)
	h.times = slices.Delete(h.times, h.expired+max(first, end-int(units)), h.expired+end)
}
