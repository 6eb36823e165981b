package metrics

import (
	"strconv"

	"github.com/headroom/headroom/admit"
)

// Tenants' names come from requests, so only those that matter become labels:
// a crowd of one-off tenants makes no series.
const (
	maxTenants     = 10
	minTenantShare = 0.01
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
		{
			Name: "headroom.tenant.share", Unit: ratio, Labels: []string{"tenant"},
			Help: "A heavy tenant's part of the recent requests that named a tenant.",
			read: each(heavyTenants, func(t *admit.TenantState, b *Batch) { b.add(t.Share, t.Name) }),
		},
		{
			Name: "headroom.tenant.refused", Unit: ratio, Labels: []string{"tenant"},
			Help: "The part of a heavy tenant's recent requests that the gate refused.",
			read: each(heavyTenants, func(t *admit.TenantState, b *Batch) { b.add(t.RefusedShare, t.Name) }),
		},
		signal("cpu", ratio, "CPU in use, of the container's quota or else of the machine.",
			func(s *admit.Signals) admit.Reading { return s.CPU }),
		signal("own_cpu", ratio, "CPU that this process uses, of what it may use.",
			func(s *admit.Signals) admit.Reading { return s.OwnCPU }),
		signal("throttled", ratio, "The part of the time in which a CPU quota held the container back.",
			func(s *admit.Signals) admit.Reading { return s.Throttled }),
		signal("memory", ratio, "Memory in use, of the container's limit or else of the machine.",
			func(s *admit.Signals) admit.Reading { return s.Memory }),
		signal("load", "", "The machine's one-minute load average.",
			func(s *admit.Signals) admit.Reading { return s.Load }),
		signal("backlog", "", "Runnable goroutines for each of GOMAXPROCS.",
			func(s *admit.Signals) admit.Reading { return s.Backlog }),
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

func heavyTenants(s *admit.Snapshot) []admit.TenantState {
	heavy := 0
	for heavy < min(len(s.Tenants), maxTenants) && s.Tenants[heavy].Share >= minTenantShare {
		heavy++
	}
	return s.Tenants[:heavy]
}

// signal has no series while its reading is unknown.
func signal(name, unit, help string, pick func(*admit.Signals) admit.Reading) Metric {
	return Metric{
		Name: "headroom.system." + name, Unit: unit, Help: help,
		read: func(s *admit.Snapshot, b *Batch) {
			if reading := pick(&s.System); reading.Known {
				b.add(reading.Value)
			}
		},
	}
}

func bottleneck(local bool) string {
	if local {
		return "local"
	}
	return "downstream"
}
