package systemguard

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/headroom/headroom/admit"
)

// alarmHold is how long a ceiling must refuse nothing before it is reported
// clear. A signal that hovers at its ceiling then makes two events, not hundreds.
const alarmHold = 2 * time.Second

// alarms turns refusals into one event when a ceiling begins refusing and one
// when it stops. Requests call raise; only the sampling goroutine calls report.
type alarms struct {
	publish func(admit.Event)
	raised  [signalCount]atomic.Bool
	// lastRaised is zero while the ceiling is clear.
	lastRaised [signalCount]time.Time
	previous   state
}

func (a *alarms) raise(cause signal) {
	if !a.raised[cause].Load() {
		a.raised[cause].Store(true)
	}
}

func (a *alarms) report(s *state, now time.Time) {
	if a.publish == nil {
		return
	}
	for cause := range signalCount {
		last := &a.lastRaised[cause]
		event := admit.Event{Kind: admit.EventSystem, Subject: cause.String(), Reason: cause.String()}
		switch {
		case a.raised[cause].Swap(false):
			if last.IsZero() {
				event.Old, event.New = "clear", "refusing"
				event.Message, event.Inputs = explain(cause, s, &a.previous)
				a.publish(event)
			}
			*last = now
		case !last.IsZero() && now.Sub(*last) >= alarmHold:
			event.Old, event.New = "refusing", "clear"
			event.Message = fmt.Sprintf("the %v ceiling has stopped refusing", cause)
			a.publish(event)
			*last = time.Time{}
		}
	}
	a.previous = *s
}

// explain says why a ceiling refused since the previous sample. Refusing may
// have lowered the signal already, so it quotes the higher of the two readings.
func explain(cause signal, s, previous *state) (string, []admit.Input) {
	var why, unit string
	var value, ceiling float64
	switch cause {
	case signalCPU:
		value, ceiling, unit = max(s.signals.CPU.Value, previous.signals.CPU.Value), s.ceilings.CPU, "_ratio"
		why = fmt.Sprintf("CPU is at %.0f%%, over %.0f%%, so requests in flight are held to %d", 100*value, 100*ceiling, s.traffic.capacity)
	case signalLoad:
		value, ceiling = max(s.signals.Load.Value, previous.signals.Load.Value), s.ceilings.Load
		why = fmt.Sprintf("the load average is %.1f, over %v, so requests in flight are held to %d", value, ceiling, s.traffic.capacity)
	case signalLatency:
		latency := max(s.traffic.latency, previous.traffic.latency)
		value, ceiling, unit = latency.Seconds(), s.ceilings.Latency.Seconds(), "_seconds"
		why = fmt.Sprintf("mean latency is %v, over %v", latency.Round(10*time.Microsecond), s.ceilings.Latency)
	case signalMemory:
		value, ceiling, unit = max(s.memory.retained, previous.memory.retained), s.memory.ceiling, "_ratio"
		why = fmt.Sprintf("%.0f%% of memory cannot be freed, after a rise of %.0f%% in the last seconds; the ceiling for normal requests is %.0f%%",
			100*value, 100*max(s.memory.growth, previous.memory.growth), 100*ceiling)
	case signalInFlight:
		value, ceiling = float64(s.ceilings.InFlight), float64(s.ceilings.InFlight)
		why = fmt.Sprintf("%d requests are in flight", s.ceilings.InFlight)
	default:
		value, ceiling, unit = s.ceilings.Rate, s.ceilings.Rate, "_per_second"
		why = fmt.Sprintf("more than %v requests a second are arriving", ceiling)
	}
	return fmt.Sprintf("the %v ceiling is refusing: %s", cause, why),
		[]admit.Input{{Name: cause.String() + unit, Value: value}, {Name: "ceiling" + unit, Value: ceiling}}
}
