package breaker

import "time"

// tally counts calls, and those of them that the trigger holds against the dependency.
type tally struct{ calls, bad int64 }

// window is a ring of buckets. A bucket is a step of time or, in a window of
// calls, one call.
type window struct {
	// step is 0 in a window of calls.
	step    time.Duration
	buckets []tally
	// newest counts the steps or calls since the start.
	newest int64
	total  tally
}

func newWindow(s *Settings) window {
	if s.WindowCalls > 0 {
		return window{buckets: make([]tally, s.WindowCalls)}
	}
	return window{step: s.Window / time.Duration(s.Buckets), buckets: make([]tally, s.Buckets)}
}

// moveTo drops the buckets that are too old at now.
func (w *window) moveTo(now time.Duration) {
	if w.step > 0 {
		w.advance(int64(now/w.step) - w.newest)
	}
}

// add counts calls that are all good or all bad.
func (w *window) add(calls int64, bad bool) {
	if w.step > 0 {
		w.addToNewest(calls, bad)
		return
	}
	for range min(calls, int64(len(w.buckets))) {
		w.advance(1)
		w.addToNewest(1, bad)
	}
}

func (w *window) addToNewest(calls int64, bad bool) {
	bucket := w.bucket(w.newest)
	bucket.calls += calls
	w.total.calls += calls
	if bad {
		bucket.bad += calls
		w.total.bad += calls
	}
}

func (w *window) advance(steps int64) {
	if steps >= int64(len(w.buckets)) {
		w.empty()
		w.newest += steps
		return
	}
	for range steps {
		w.newest++
		bucket := w.bucket(w.newest)
		w.total.calls -= bucket.calls
		w.total.bad -= bucket.bad
		*bucket = tally{}
	}
}

func (w *window) bucket(index int64) *tally { return &w.buckets[index%int64(len(w.buckets))] }

func (w *window) empty() {
	clear(w.buckets)
	w.total = tally{}
}
