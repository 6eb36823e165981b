package breaker

import (
	"fmt"
	"time"

	"github.com/headroom/headroom/admit"
)

// State is a breaker's position.
type State uint8

// The states.
const (
	Closed State = iota
	Open
	HalfOpen
)

func (s State) String() string { return [...]string{"closed", "open", "half_open"}[min(s, HalfOpen)] }

// streak is the failures since the last success.
type streak struct {
	failures int
	began    time.Duration
}

// probes are the calls of one half-open phase.
type probes struct {
	started, succeeded, failed int
	lastStart                  time.Duration
}

func (b *Breaker) stateLocked(now time.Duration) State {
	if b.current().state() == Open && now-b.since >= b.settings.OpenFor {
		b.changeLocked(HalfOpen, now, "cooled_down", fmt.Sprintf("%v have passed", b.settings.OpenFor))
	}
	return b.current().state()
}

func (b *Breaker) allowUnlessOpen() (ticket, *admit.Refusal) {
	b.mu.Lock()
	defer b.unlock()
	now := b.now()
	switch b.stateLocked(now) {
	case Open:
		return 0, b.refuseLocked(b.settings.OpenFor - (now - b.since))
	case HalfOpen:
		// A probe may hang or be lost, so one more is due after each OpenFor.
		if b.probes.started >= b.settings.Probes && now-b.probes.lastStart < b.settings.OpenFor {
			return 0, b.refuseLocked(min(time.Second, b.settings.OpenFor))
		}
		b.probes.started++
		b.probes.lastStart = now
	case Closed:
	}
	return b.issue(b.current()), nil
}

func (b *Breaker) refuseLocked(retryAfter time.Duration) *admit.Refusal {
	b.refused++
	return &admit.Refusal{Reason: admit.ReasonBreakerOpen, Rule: b.settings.Name, RetryAfter: retryAfter}
}

func (b *Breaker) record(began phase, ending Ending) {
	if ending.Result == Ignored && began.state() == Closed {
		return
	}
	b.mu.Lock()
	defer b.unlock()
	switch {
	case began != b.current():
	case ending.Result == Ignored:
		b.probes.started--
	case began.state() == HalfOpen:
		b.recordProbeLocked(b.settings.isBad(ending))
	default:
		b.recordCallLocked(ending)
	}
}

func (b *Breaker) recordCallLocked(ending Ending) {
	now, s := b.now(), &b.settings
	b.settleLocked()
	b.window.moveTo(now)
	b.window.add(1, s.isBad(ending))
	if ending.Result == Success || b.streak.failures == 0 {
		b.streak = streak{began: now}
	}
	if ending.Result == Failure {
		b.streak.failures++
	}
	counts := b.window.total
	b.setQuickLocked()
	if ending.outvotes(max(counts.bad, int64(b.streak.failures))) {
		return
	}
	if s.reached(counts) {
		verb := "failed"
		if s.Trigger == SlowRatio {
			verb = fmt.Sprint("took over ", s.Slow)
		}
		b.changeLocked(Open, now, s.Trigger.String(), fmt.Sprintf("%d of %d calls %s", counts.bad, counts.calls, verb),
			admit.Input{Name: "bad_calls", Value: float64(counts.bad)}, admit.Input{Name: "calls", Value: float64(counts.calls)})
	} else if lasted := now - b.streak.began; s.Outage > 0 && lasted >= s.Outage && b.streak.failures >= outageCalls {
		b.changeLocked(Open, now, "outage", fmt.Sprintf("all %d calls in %v failed", b.streak.failures, lasted.Round(time.Millisecond)),
			admit.Input{Name: "bad_calls", Value: float64(b.streak.failures)}, admit.Input{Name: "outage_seconds", Value: lasted.Seconds()})
	}
}

func (b *Breaker) recordProbeLocked(bad bool) {
	p, s := &b.probes, &b.settings
	if bad {
		p.failed++
	} else {
		p.succeeded++
	}
	if p.succeeded >= s.ProbeSuccesses {
		b.changeLocked(Closed, b.now(), "probes_succeeded", fmt.Sprintf("%d of %d probes succeeded", p.succeeded, p.succeeded+p.failed))
	} else if p.failed > s.Probes-s.ProbeSuccesses {
		b.changeLocked(Open, b.now(), "probes_failed", fmt.Sprintf("%d of %d probes failed", p.failed, p.succeeded+p.failed))
	}
}

func (b *Breaker) changeLocked(state State, now time.Duration, reason, cause string, inputs ...admit.Input) {
	old := b.current()
	b.since, b.streak, b.probes = now, streak{}, probes{}
	b.successes.take()
	b.window.empty()
	b.phase.Store(uint32(old.next(state)))
	b.setQuickLocked()
	if state == Open {
		b.trips++
	}
	if b.publish != nil {
		b.changes = append(b.changes, admit.Event{
			Time: b.epoch.Add(now), Kind: admit.EventBreaker, Subject: b.settings.Name,
			Old: old.state().String(), New: state.String(), Reason: reason, Inputs: inputs,
			Message: fmt.Sprintf("breaker %s %v -> %v: %s", b.settings.Name, old.state(), state, cause),
		})
	}
}
