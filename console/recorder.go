package console

import (
	"crypto/rand"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
)

const (
	samplePeriod = time.Second
	keptPoints   = 600
	// rateSamples is how many periods the rates in the verdict and the tables span.
	rateSamples = 5
	keptEvents  = 50
	// spellGap is the longest pause that still counts as the same spell of refusals.
	spellGap = 15 * time.Second
)

// recorder keeps a guard's last minutes. Readers get copies, so a stalled one holds nothing.
type recorder struct {
	guard   *headroom.Guard
	id      string
	began   time.Time
	stop    func()
	running sync.WaitGroup

	mu        sync.Mutex
	snapshots []*admit.Snapshot
	// latest is the last of snapshots, or a newer one taken after an operator's change.
	latest *admit.Snapshot
	points []point
	// pointCount includes the points that are no longer kept.
	pointCount int
	// A cap moves many times a second, so its moves are kept apart and push out nothing
	// else. Its setting and its lifting are in both lists.
	events, moves []admit.Event
	lastSequence  uint64
	spells        map[cause]spell
}

// cause is one way of refusing. The guard bounds the number of reasons.
type cause struct {
	reason admit.Reason
	shadow bool
}

// spell is the latest run of refusals of one cause.
type spell struct{ first, last time.Time }

// recording is a reader's copy of what a recorder holds.
type recording struct {
	id            string
	began         time.Time
	window        window
	points        []point
	pointCount    int
	events, moves []admit.Event
	spells        map[cause]spell
}

func record(guard *headroom.Guard) *recorder {
	events, unsubscribe := guard.Subscribe()
	first := guard.Snapshot()
	stopped := make(chan struct{})
	r := &recorder{
		guard: guard, id: rand.Text(), began: first.Time, stop: sync.OnceFunc(func() { close(stopped) }),
		snapshots: []*admit.Snapshot{&first}, latest: &first, spells: map[cause]spell{},
	}
	for _, event := range first.Events {
		r.addEvent(event)
	}
	r.running.Go(func() {
		defer unsubscribe()
		ticker := time.NewTicker(samplePeriod)
		defer ticker.Stop()
		for {
			select {
			case <-stopped:
				return
			case <-ticker.C:
				r.addSnapshot(guard.Snapshot())
			case event, open := <-events:
				if open {
					r.addEvent(event)
				} else {
					events = nil
				}
			}
		}
	})
	return r
}

func (r *recorder) close() {
	r.stop()
	r.running.Wait()
}

func (r *recorder) addEvent(event admit.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	// The first snapshot and the subscription overlap.
	if event.Sequence <= r.lastSequence {
		return
	}
	r.lastSequence = event.Sequence
	if event.Kind == admit.EventLimit {
		r.moves = keepLast(r.moves, event, keptEvents)
	}
	if event.Kind != admit.EventLimit || event.Old == "none" || event.New == "none" {
		r.events = keepLast(r.events, event, keptEvents)
	}
}

func (r *recorder) addSnapshot(snapshot admit.Snapshot) {
	r.mu.Lock()
	defer r.mu.Unlock()
	period := window{r.snapshots[len(r.snapshots)-1], &snapshot}
	r.snapshots = keepLast(r.snapshots, &snapshot, rateSamples+1)
	r.setLatestLocked(&snapshot)
	// Charts need times that only go forward, whatever the wall clock does.
	r.points = keepLast(r.points, period.point(r.began.Add(snapshot.Time.Sub(r.began))), keptPoints)
	r.pointCount++
	for _, refusals := range period.refusals() {
		spell := r.spells[refusals.cause]
		if snapshot.Time.Sub(spell.last) > spellGap {
			spell.first = period.from.Time
		}
		spell.last = snapshot.Time
		r.spells[refusals.cause] = spell
	}
}

// refresh makes an operator's change show at once, and not a second later.
func (r *recorder) refresh() {
	snapshot := r.guard.Snapshot()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.setLatestLocked(&snapshot)
}

func (r *recorder) setLatestLocked(snapshot *admit.Snapshot) {
	if !snapshot.Time.Before(r.latest.Time) {
		r.latest = snapshot
	}
}

// read leaves out the points that a reader of the same recording has already.
func (r *recorder) read(id string, after int) recording {
	r.mu.Lock()
	defer r.mu.Unlock()
	unseen := len(r.points)
	if id == r.id && after >= 0 && after <= r.pointCount {
		unseen = min(unseen, r.pointCount-after)
	}
	return recording{
		id: r.id, began: r.began, window: window{r.snapshots[0], r.latest},
		points: slices.Clone(r.points[len(r.points)-unseen:]), pointCount: r.pointCount,
		events: slices.Clone(r.events), moves: slices.Clone(r.moves), spells: maps.Clone(r.spells),
	}
}

func keepLast[T any](list []T, item T, most int) []T {
	if len(list) == most {
		list = slices.Delete(list, 0, 1)
	}
	return append(list, item)
}
