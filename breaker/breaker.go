// Package breaker is a circuit breaker: it stops calls to something that is
// failing, and finds out by itself when to let them through again.
//
// A closed breaker counts how calls end. When too many in its window failed or
// were slow, it opens and refuses every call. After Settings.OpenFor it is half
// open and lets a few probes through: if enough succeed it closes with an empty
// window, and otherwise it opens again. With the defaults, 10 failures in 20
// calls within 10 s open it for 10 s.
//
// A Breaker works alone. A Set keeps one for each instance or route, and is a
// check for a headroom.Guard. Package client gives one to each dependency.
package breaker

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/headroom/headroom/admit"
)

const notQuick = -1

// Breaker is one circuit breaker. It is safe for concurrent use, runs no
// goroutine and needs no closing.
type Breaker struct {
	settings Settings
	publish  func(admit.Event)
	epoch    time.Time
	// phase is written under mu.
	phase atomic.Uint32
	// quick is the phase while a success can change nothing but a count, and otherwise notQuick.
	quick atomic.Int64

	// successes belong in the window's newest bucket. Counting them here spares
	// a healthy call the lock and the clock.
	successes counter
	_         [56]byte

	mu     sync.Mutex
	window window
	// stepEnd settles the successes when their bucket ends. It is idle while there are none.
	stepEnd *time.Timer
	// since is when the state began, as a time since epoch.
	since          time.Duration
	streak         streak
	probes         probes
	trips, refused uint64
	changes        []admit.Event
	publishing     bool
}

// New returns a closed breaker. If publish is not nil it gets each change of
// state once, in order and outside any lock, so it may use the breaker.
// Guard.Publish fits.
func New(settings Settings, publish func(admit.Event)) (*Breaker, error) {
	if err := settings.Validate(); err != nil {
		return nil, fmt.Errorf("breaker: %w", err)
	}
	return newBreaker(settings.withDefaults(), publish), nil
}

func newBreaker(settings Settings, publish func(admit.Event)) *Breaker {
	return &Breaker{settings: settings, publish: publish, epoch: time.Now(), window: newWindow(&settings)}
}

// Do runs work and returns its error, or returns an *admit.Refusal without
// running it. A panic counts as a failure and goes on.
func (b *Breaker) Do(work func() error) error {
	ticket, ok := b.quickTicket()
	if !ok {
		var refusal *admit.Refusal
		if ticket, refusal = b.allow(); refusal != nil {
			return refusal
		}
	}
	result := Failure
	defer func() {
		if result == Success && b.isQuick(ticket) {
			b.countSuccess()
		} else {
			b.finish(ticket, result)
		}
	}()
	err := work()
	result = Classify(err)
	return err
}

// Allow asks for one call, which the caller must then finish. Its error is an *admit.Refusal.
func (b *Breaker) Allow() (Call, error) {
	if ticket, ok := b.quickTicket(); ok {
		return Call{b, ticket}, nil
	}
	ticket, refusal := b.allow()
	if refusal != nil {
		return Call{}, refusal
	}
	return Call{b, ticket}, nil
}

// State returns the state now.
func (b *Breaker) State() State {
	b.mu.Lock()
	defer b.unlock()
	return b.stateLocked(b.now())
}

// Report adds the breaker to a guard's snapshot: see Guard.AddSource.
// A lone breaker refuses whatever the guard's mode, so it is never in shadow.
func (b *Breaker) Report(snapshot *admit.Snapshot) { b.report(snapshot, false) }

func (b *Breaker) report(snapshot *admit.Snapshot, shadow bool) {
	b.mu.Lock()
	defer b.unlock()
	state := b.stateLocked(b.now())
	snapshot.Outgoing.AddBreaker(admit.BreakerState{
		Name: b.settings.Name, State: state.String(), Since: b.epoch.Add(b.since), Trips: b.trips, Refused: b.refused, Shadow: shadow,
	})
}

// quickTicket and isQuick are the common cases of allow and finish, small enough to be inlined.
func (b *Breaker) quickTicket() (ticket, bool) {
	quick := b.quick.Load()
	return ticket(quick), quick != notQuick && b.settings.Slow == 0
}

func (b *Breaker) isQuick(t ticket) bool { return b.settings.Slow == 0 && int64(t) == b.quick.Load() }

func (b *Breaker) allow() (ticket, *admit.Refusal) {
	if current := b.current(); current.state() == Closed {
		return b.issue(current), nil
	}
	return b.allowUnlessOpen()
}

func (b *Breaker) issue(current phase) ticket {
	if b.settings.Slow > 0 {
		return newTicket(current, b.now())
	}
	return ticket(current)
}

func (b *Breaker) finish(t ticket, result Result) {
	ending := Ending{Result: result}
	if b.settings.Slow > 0 {
		ending.Took = t.age(b.now())
	}
	b.end(t.phase(), ending)
}

func (b *Breaker) end(began phase, ending Ending) {
	if ending.Result == Success && int64(began) == b.quick.Load() && !b.settings.isBad(ending) {
		b.countSuccess()
	} else {
		b.record(began, ending)
	}
}

// setQuickLocked sends successes the long way while one could open the breaker,
// by bringing the window up to MinCalls.
func (b *Breaker) setQuickLocked() {
	if current, counts := b.current(), b.window.total; current.state() != Closed || counts.bad > 0 && counts.calls < int64(b.settings.MinCalls) {
		b.quick.Store(notQuick)
	} else {
		b.quick.Store(int64(current))
	}
}

func (b *Breaker) current() phase     { return phase(b.phase.Load()) }
func (b *Breaker) now() time.Duration { return time.Since(b.epoch) }
