package meter

import "time"

// window is the count of one aligned window, and of the one before it.
type window struct {
	index             int64
	current, previous uint32
}

type aligned struct{ count, per int64 }

// roll moves w to the window that holds now, and returns the time left in it.
func (l *aligned) roll(w *window, now int64) time.Duration {
	switch index := now / l.per; {
	case index == w.index+1:
		*w = window{index: index, previous: w.current}
	case index > w.index:
		*w = window{index: index}
	}
	return time.Duration((w.index+1)*l.per - now)
}

func (l *aligned) refund(w *window, now, units, index int64) {
	l.roll(w, now)
	switch index {
	case w.index:
		w.current -= min(w.current, uint32(units))
	case w.index - 1:
		w.previous -= min(w.previous, uint32(units))
	}
}

type fixedWindow struct{ aligned }

func (l *fixedWindow) used(w *window, now int64) float64 {
	l.roll(w, now)
	return float64(w.current)
}

func (l *fixedWindow) take(w *window, now, units int64, _ time.Duration) Verdict {
	left := l.roll(w, now)
	room := l.count - int64(w.current)
	if units > room {
		return Verdict{Wait: left, Remaining: room, Reset: left}
	}
	w.current += uint32(units)
	return Verdict{Remaining: room - units, Reset: left, Mark: w.index}
}

// weightedWindow counts the previous window as if its units had come evenly.
type weightedWindow struct{ aligned }

func (l *weightedWindow) used(w *window, now int64) float64 {
	left := l.roll(w, now)
	return float64(w.previous)*float64(left)/float64(l.per) + float64(w.current)
}

func (l *weightedWindow) take(w *window, now, units int64, _ time.Duration) Verdict {
	room := max(int64(float64(l.count)-l.used(w, now)+slack), 0)
	if units > room {
		wait := l.until(w, now, units)
		return Verdict{Wait: wait, Remaining: room, Reset: wait}
	}
	w.current += uint32(units)
	return Verdict{Remaining: room - units, Reset: l.until(w, now, room-units+1), Mark: w.index}
}

// until returns how long it takes for units to fit, which they do not now.
func (l *weightedWindow) until(w *window, now, units int64) time.Duration {
	left, per := float64(l.roll(w, now)), float64(l.per)
	spare := float64(l.count - int64(w.current) - units)
	if spare >= 0 {
		return Span(left - per*spare/float64(max(w.previous, 1)))
	}
	return Span(left - per*spare/float64(w.current))
}
