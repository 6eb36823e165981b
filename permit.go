package headroom

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/headroom/headroom/adaptive"
	"github.com/headroom/headroom/admit"
)

// Permit is an admitted request's hold on a slot. It may be copied, and its
// methods are safe for concurrent use. Once it is finished, every method does
// nothing, as on the zero Permit.
type Permit struct {
	slot       *slot
	generation uint64
}

// slot is the pooled memory behind a permit. Its generation goes up by two each
// time it is finished, so a stale permit cannot touch its next holder, and is
// odd while a method other than Finish is using it.
type slot struct {
	generation atomic.Uint64
	guard      *Guard
	place      adaptive.Slot
	checked    bool
	delayed    time.Duration
	admission  Admission
}

// Done finishes the permit with the outcome that err maps to. Nil is a success.
func (p Permit) Done(err error) { p.Finish(p.outcomeOf(err)) }

func (p Permit) outcomeOf(err error) Outcome {
	if err == nil || p.slot == nil {
		return OutcomeSuccess
	}
	if outcome, marked := admit.Marked(err); marked {
		return outcome
	}
	return p.slot.guard.config.classify(err)
}

// Finish is Done for a caller that has chosen the outcome itself.
func (p Permit) Finish(outcome Outcome) {
	if !p.advance(2) {
		return
	}
	s := p.slot
	counted := s.guard.gate.Leave(&s.place, outcome)
	if s.checked {
		if outcome == OutcomeAbandoned {
			outcome = counted
		}
		s.admission.Release(outcome)
	}
	s.recycle()
}

// Detach says that the measured part of the work is over, as when a stream or a
// long poll begins. The time so far is the latency sample and the slot under the
// adaptive cap is freed. The permit must still be finished, and holds its
// bulkheads until then.
func (p Permit) Detach() { p.use(func(s *slot) { s.detach(OutcomeSuccess) }) }

// Idle is Detach with no latency sample, for work that has not begun yet, such as a stream that just opened.
func (p Permit) Idle() { p.use(func(s *slot) { s.detach(OutcomeIgnored) }) }

// Pause stops the request's clock while it waits for its own client, as in an
// upload. Paused time is no evidence of overload, and a request that stays
// paused gives up its slot meanwhile. Pauses may overlap; each needs one Resume.
func (p Permit) Pause() { p.use(func(s *slot) { s.guard.gate.Pause(&s.place) }) }

// Resume ends a Pause. It never waits.
func (p Permit) Resume() { p.use(func(s *slot) { s.guard.gate.Resume(&s.place) }) }

// Quota returns the tightest rate quota that the request passed, if any.
func (p Permit) Quota() (quota admit.Quota) {
	p.use(func(s *slot) { quota = s.admission.Quota })
	return quota
}

// Checked returns asked, the request that the permit was given for, as the
// checks left it, and whether one of them exempted it.
func (p Permit) Checked(asked Request) (request Request, exempt bool) {
	p.use(func(s *slot) {
		if s.checked {
			asked, exempt = s.admission.Request, s.admission.Exempt
		}
	})
	return asked, exempt
}

func (p Permit) use(action func(*slot)) {
	if p.advance(1) {
		action(p.slot)
		p.slot.generation.Store(p.generation)
	}
}

// advance adds step to the slot's generation, if the permit still holds it.
func (p Permit) advance(step uint64) bool {
	if p.slot == nil {
		return false
	}
	for !p.slot.generation.CompareAndSwap(p.generation, p.generation+step) {
		if p.slot.generation.Load() > p.generation+1 {
			return false
		}
		runtime.Gosched()
	}
	return true
}

func (p Permit) run(ctx context.Context, work func(context.Context) error) error {
	outcome := OutcomeFailed // unless work returns
	defer func() { p.Finish(outcome) }()
	err := work(ctx)
	// Many drivers report a timeout as an error of their own, as gRPC does with a status.
	if outcome = p.outcomeOf(err); outcome == OutcomeFailed && ctx.Err() != nil {
		outcome = OutcomeAbandoned
	}
	return err
}

func (s *slot) detach(outcome Outcome) {
	s.guard.gate.Detach(&s.place, outcome)
	if system := s.guard.system; s.checked && system != nil {
		s.admission.ReleaseHolder(system.Traffic(), outcome)
	}
}

func (s *slot) recycle() {
	s.place.Reset()
	if s.checked {
		s.checked, s.delayed = false, 0
		s.admission.Reset()
	}
	s.guard.slots.Put(s)
}
