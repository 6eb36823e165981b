package meter

import (
	"math"
	"time"
)

// heat is how warm a key is, from 0 to 1.
type heat struct {
	at     int64
	warmth float64
	// busyFor is how long after at the key counts as in demand.
	busyFor float64
}

// warmer slows a rate by cold when a key is cold, and by 1 when it is warm.
// Warmth rises while demand is at least the rate over cold + 1, a little under
// what a cold key is allowed, and otherwise falls at the same speed.
type warmer struct{ period, cold float64 }

func (l *warmer) warmth(h *heat, now int64) float64 {
	elapsed := float64(now - h.at)
	busy := min(elapsed, h.busyFor)
	return max(min(h.warmth+busy/l.period, 1)-(elapsed-busy)/l.period, 0)
}

func (l *warmer) slowness(warmth float64) float64 { return l.cold - (l.cold-1)*warmth }

type warmingRing struct {
	ring
	heat
}

// warmWindow is a sliding window whose limit follows its warmth.
type warmWindow struct {
	warmer
	window slidingWindow
}

func (l *warmWindow) used(w *warmingRing, now int64) float64 {
	return l.window.used(&w.ring, now) + l.warmth(&w.heat, now)
}

func (l *warmWindow) take(w *warmingRing, now, units int64, _ time.Duration) Verdict {
	w.heat = heat{at: now, warmth: l.warmth(&w.heat, now)}
	count, total := float64(l.window.count), l.window.roll(&w.ring, now)
	allowed := max(int64(math.Round(count/l.slowness(w.warmth))), 1)
	verdict := l.window.takeFrom(allowed-total, &w.ring, now, units)
	wanted := float64(total + units)
	if wanted >= count/(l.cold+1) {
		w.busyFor = float64(l.window.width * Slices)
	}
	if !verdict.OK() && wanted <= count {
		needed := (l.cold - count/(wanted-0.5)) / (l.cold - 1)
		verdict.Wait = min(verdict.Wait, Span((needed-w.warmth)*l.period)+time.Microsecond)
	}
	return verdict
}

func (l *warmWindow) refund(w *warmingRing, now, units, index int64) {
	l.window.refund(&w.ring, now, units, index)
}

type warmingBucket struct {
	bucket
	heat heat
}

// warmPacing is pacing in which a cold key's requests cost more.
type warmPacing struct {
	warmer
	pacing pacing
}

func (l *warmPacing) used(w *warmingBucket, now int64) float64 {
	return l.pacing.used(&w.bucket, now) + l.warmth(&w.heat, now)
}

func (l *warmPacing) take(w *warmingBucket, now, units int64, maxWait time.Duration) Verdict {
	warmth := l.warmth(&w.heat, now)
	verdict := l.pacing.charge(&w.bucket, now, float64(units)*l.slowness(warmth), maxWait)
	w.heat = heat{now, warmth, max(l.pacing.used(&w.bucket, now), float64(units)*(l.cold+1)) * l.pacing.interval}
	return verdict
}

func (l *warmPacing) refund(w *warmingBucket, now, units, paidAt int64) {
	l.pacing.credit(&w.bucket, now, float64(units)*l.slowness(l.warmth(&w.heat, now)), paidAt)
}
