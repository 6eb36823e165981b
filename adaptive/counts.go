package adaptive

import (
	"errors"
	"slices"
	"sync/atomic"

	"github.com/headroom/headroom/admit"
)

// maxReasons bounds the reasons that checks and algorithms can invent. Later ones count as "other".
const maxReasons = 96

type routeCounts struct {
	ignored                                               atomic.Uint64
	overloaded, refused, cancelled, shadowRefused, waited uint64
	waitTime                                              float64
}

func (r *route) countOutcome(outcome admit.Outcome) {
	switch outcome {
	case admit.OutcomeSuccess:
		r.succeeded.Add(1)
	case admit.OutcomeOverloaded:
		r.counts.overloaded++
	default:
		r.counts.ignored.Add(1)
	}
}

type counts struct {
	refusals     []admit.RefusalCount
	limitChanges []admit.ReasonCount
}

func (c *counts) refused(reason admit.Reason, priority admit.Priority, shadow bool) {
	for i := range c.refusals {
		if count := &c.refusals[i]; count.Reason == reason && count.Priority == priority && count.Shadow == shadow {
			count.Count++
			return
		}
	}
	if label := admit.Reason(reasonLabel(string(reason), len(c.refusals))); label != reason {
		c.refused(label, priority, shadow)
		return
	}
	c.refusals = append(c.refusals, admit.RefusalCount{Reason: reason, Priority: priority, Shadow: shadow, Count: 1})
}

// limitChanged returns the reason as it was counted.
func (c *counts) limitChanged(reason string) string {
	i := slices.IndexFunc(c.limitChanges, func(count admit.ReasonCount) bool { return count.Reason == reason })
	if i >= 0 {
		c.limitChanges[i].Count++
	} else if label := reasonLabel(reason, len(c.limitChanges)); label != reason {
		return c.limitChanged(label)
	} else {
		c.limitChanges = append(c.limitChanges, admit.ReasonCount{Reason: reason, Count: 1})
	}
	return reason
}

func reasonLabel(reason string, known int) string {
	if reason == "" || known >= maxReasons {
		return "other"
	}
	return cleanName(reason)
}

func (g *Gate) refuse(s *Slot, refusal *admit.Refusal) {
	s.refusal = refusal
	s.route.counts.refused++
	g.counts.refused(refusal.Reason, s.priority, false)
	g.tenants.refused(s.tenant)
}

// CountRejected counts a request that never reached the gate: err is an *admit.Refusal or a context's error.
func (g *Gate) CountRejected(request *admit.Request, err error) {
	r := g.route(request.Route)
	refusal, refused := errors.AsType[*admit.Refusal](err)
	g.mu.Lock()
	defer g.mu.Unlock()
	r.arrived.Add(1)
	if refused {
		r.counts.refused++
		g.counts.refused(refusal.Reason, request.Priority.Clamp(), false)
	} else {
		r.counts.cancelled++
	}
}

// CountShadowed counts a refusal that a check made and did not enforce. Enter follows it.
func (g *Gate) CountShadowed(s *Slot, request *admit.Request, refusal *admit.Refusal) {
	s.route = g.route(request.Route)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.countShadowed(s, request.Priority.Clamp(), refusal)
}

func (g *Gate) countShadowed(s *Slot, priority admit.Priority, refusal *admit.Refusal) {
	if s.shadowed == nil {
		s.shadowed = refusal
		s.route.counts.shadowRefused++
		g.counts.refused(refusal.Reason, priority, true)
	}
}
