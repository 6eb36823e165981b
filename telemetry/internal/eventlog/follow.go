// Package eventlog turns a guard's events into log records at a bounded rate,
// and leaves none uncounted: the records' Changes sum to the events published.
package eventlog

import (
	"fmt"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/telemetry/internal/metrics"
)

// In each window, a subject's first changes are written at once, and the rest
// as one record when the window ends. Past maxSubjects, new subjects of one
// kind share a record.
const (
	window      = 5 * time.Second
	burst       = 3
	maxSubjects = 32
)

// Follow calls write, on a goroutine of its own, until stop is called or the
// guard is closed. It begins with the events that the guard has kept, so the
// order of a program's set-up loses none. Stop writes what was held back, and
// waits for that.
func Follow(guard *headroom.Guard, write func(Record)) (stop func()) {
	events, unsubscribe := guard.Subscribe()
	f := &follower{guard: guard, events: events, write: write, runs: make(map[subject]*run)}
	earlier, done := guard.Snapshot().Events, make(chan struct{})
	go func() {
		defer close(done)
		f.follow(earlier)
	}()
	return func() {
		unsubscribe()
		<-done
	}
}

type subject struct {
	kind admit.EventKind
	name string
}

// run is one subject's events in the current window.
type run struct {
	written int
	held    Record
}

type follower struct {
	guard  *headroom.Guard
	events <-chan admit.Event
	write  func(Record)

	runs  map[subject]*run
	order []*run
	// sequence is that of the last event accounted for.
	sequence, missed uint64
	// overflowed says that the subscription was full, so events may be missing from its end.
	overflowed bool
}

func (f *follower) follow(earlier []admit.Event) {
	defer f.endWindow()
	for _, event := range earlier {
		f.take(event)
	}
	windowEnd := time.After(window)
	for {
		select {
		case event, open := <-f.events:
			if !open {
				return
			}
			if windowEnd == nil {
				windowEnd = time.After(window)
			}
			f.take(event)
		case <-windowEnd:
			windowEnd = nil
			f.endWindow()
		}
	}
}

func (f *follower) take(event admit.Event) {
	f.overflowed = f.overflowed || len(f.events) >= cap(f.events)-1
	if event.Sequence <= f.sequence {
		return
	}
	f.missed += event.Sequence - f.sequence - 1
	f.sequence = event.Sequence

	key := subject{event.Kind, event.Subject}
	if f.runs[key] == nil && len(f.runs) >= maxSubjects {
		key.name = ""
	}
	r := f.runs[key]
	if r == nil {
		r = new(run)
		f.runs[key], f.order = r, append(f.order, r)
	}
	if r.written < burst {
		r.written++
		f.write(Record{event, 1})
		return
	}
	if r.held.Changes > 0 && r.held.Subject == event.Subject {
		event.Old = r.held.Old
	}
	r.held = Record{event, r.held.Changes + 1}
}

func (f *follower) endWindow() {
	if f.overflowed {
		f.countLostTail()
	}
	for _, r := range f.order {
		if r.held.Changes > 0 {
			f.write(r.held)
		}
	}
	clear(f.runs)
	f.order = nil
	if f.missed > 0 {
		message := fmt.Sprintf("%d changes came before the log began, or faster than it took them", f.missed)
		f.write(Record{admit.Event{Time: time.Now(), Kind: kindMissed, Message: message}, f.missed})
		f.missed = 0
	}
}

// countLostTail counts dropped events that no later event has shown as a gap.
// Each event up to the snapshot's last is by now either queued or lost.
func (f *follower) countLostTail() {
	f.overflowed = false
	snapshot := f.guard.Snapshot()
	for range len(f.events) {
		f.take(<-f.events)
	}
	if last := metrics.LastSequence(&snapshot); last > f.sequence {
		f.missed += last - f.sequence
		f.sequence = last
	}
}
