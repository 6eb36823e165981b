package systemguard

import (
	"context"
	"math"
	"time"

	"github.com/headroom/headroom/admit"
)

// signal is what a ceiling bounds.
type signal uint8

const (
	signalCPU signal = iota
	signalLoad
	signalLatency
	signalInFlight
	signalRate
	signalMemory
	signalCount
)

func (s signal) String() string {
	return [...]string{"cpu", "load", "latency", "in_flight", "rate", "memory"}[s]
}

// Check refuses a request that is over a ceiling. The refusal's Rule names the
// signal: "cpu", "load", "latency", "in_flight", "rate" or "memory".
func (m *Monitor) Check(_ context.Context, admission *admit.Admission) *admit.Refusal {
	s, priority := m.state.Load(), admission.Request.Priority.Clamp()
	if s.memory.refuses(priority) {
		return m.refuse(signalMemory, time.Second)
	}
	if priority < admit.Critical && s.ceilings.Latency > 0 && s.traffic.latency > s.ceilings.Latency {
		return m.refuse(signalLatency, latencyWindow)
	}
	if s.ceilings.needTraffic() {
		if limit, cause := s.inFlightLimit(priority); !m.traffic.enter(admission, limit) {
			// A slot frees in about one latency.
			return m.refuse(cause, min(max(s.traffic.latency, 10*time.Millisecond), time.Second))
		}
	}
	if s.ceilings.Rate > 0 {
		if wait := m.pace.take(admission, s.ceilings.Rate); wait > 0 {
			return m.refuse(signalRate, wait)
		}
	}
	return nil
}

// Traffic returns the holder through which Check counts and times a request.
// Release it early for work, such as a stream, whose measured part is over.
func (m *Monitor) Traffic() admit.Holder { return &m.traffic }

func (m *Monitor) refuse(cause signal, retryAfter time.Duration) *admit.Refusal {
	m.alarms.raise(cause)
	return &admit.Refusal{Reason: admit.ReasonSystem, Rule: cause.String(), RetryAfter: retryAfter}
}

// inFlightLimit returns the tightest bound on requests in flight, and the ceiling that sets it.
func (s *state) inFlightLimit(priority admit.Priority) (int64, signal) {
	limit := int64(math.MaxInt64)
	if s.ceilings.InFlight > 0 {
		limit = int64(s.ceilings.InFlight)
	}
	if capacity := s.traffic.capacity; priority < admit.Critical && capacity > 0 && capacity < limit {
		switch {
		case above(s.signals.CPU, s.ceilings.CPU):
			return capacity, signalCPU
		case above(s.signals.Load, s.ceilings.Load):
			return capacity, signalLoad
		}
	}
	return limit, signalInFlight
}

func above(reading admit.Reading, ceiling float64) bool {
	return ceiling > 0 && reading.Known && reading.Value > ceiling
}
