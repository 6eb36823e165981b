package metrics

import (
	"strconv"

	"github.com/headroom/headroom/admit"
)

func guardMetrics() []Metric {
	return []Metric{
		{
			Name: "headroom.mode", Labels: []string{"mode"},
			Help: "1 for the mode that the guard is in, 0 for the others.",
			read: func(s *admit.Snapshot, b *Batch) {
				for _, mode := range []admit.Mode{admit.Enforce, admit.Shadow, admit.Off} {
					b.add(oneIf(mode == s.Mode), mode.String())
				}
			},
		},
		{
			Name: "headroom.saturation", Labels: []string{"bottleneck"},
			Help: "Demand over capacity: 3 means that three times the capacity is needed. More instances lower only the local value.",
			read: func(s *admit.Snapshot, b *Batch) {
				b.add(s.Saturation.Local, bottleneck(true))
				b.add(s.Saturation.Downstream, bottleneck(false))
			},
		},
		{
			Name: "headroom.refusals", Kind: Counter, Labels: []string{"reason", "priority", "shadow"},
			Help: "Refusals. Those in shadow were counted and not enforced.",
			read: readRefusals,
		},
		{
			Name: "headroom.limit.changes", Kind: Counter, Labels: []string{"reason"},
			Help: "Changes of a cap.",
			read: func(s *admit.Snapshot, b *Batch) {
				b.add(0, "congestion") // why a cap is first set, which rate() would otherwise miss
				for _, changes := range s.LimitChanges {
					b.add(float64(changes.Count), changes.Reason)
				}
			},
		},
		{
			Name: "headroom.events", Kind: Counter,
			Help: "Changes of a cap or of any state.",
			read: func(s *admit.Snapshot, b *Batch) { b.add(float64(LastSequence(s))) },
		},
	}
}

// LastSequence returns how many events the guard had published at the snapshot.
func LastSequence(s *admit.Snapshot) uint64 {
	if len(s.Events) == 0 {
		return 0
	}
	return s.Events[len(s.Events)-1].Sequence
}

// readRefusals starts the usual series at 0, so that rate() sees their first refusal.
func readRefusals(s *admit.Snapshot, b *Batch) {
	add := func(r admit.RefusalCount) {
		b.add(float64(r.Count), string(r.Reason), r.Priority.String(), strconv.FormatBool(r.Shadow))
	}
	for _, reason := range []admit.Reason{
		admit.ReasonOverload, admit.ReasonDeadline, admit.ReasonSystem, admit.ReasonRateLimit,
		admit.ReasonConcurrency, admit.ReasonDenied, admit.ReasonBreakerOpen, admit.ReasonFeatureOff,
	} {
		for priority := admit.Sheddable; priority <= admit.Critical; priority++ {
			add(admit.RefusalCount{Reason: reason, Priority: priority})
			add(admit.RefusalCount{Reason: reason, Priority: priority, Shadow: true})
		}
	}
	for _, refusals := range s.Refusals {
		add(refusals)
	}
}

func bottleneck(local bool) string {
	if local {
		return "local"
	}
	return "downstream"
}
