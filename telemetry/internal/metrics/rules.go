package metrics

import "github.com/headroom/headroom/admit"

func rulesMetrics() []Metric {
	type (
		limit = admit.LimitState
		store = admit.StoreState
	)
	limits := func(s *admit.Snapshot) []limit { return s.Rules.Limits }
	stores := func(s *admit.Snapshot) []store { return s.Rules.Stores }
	byStore := []string{"store"}
	return []Metric{
		{
			Name: "headroom.rules.loaded_at", Unit: seconds, Labels: []string{"version"},
			Help: "The Unix time at which the rules in force were loaded.",
			read: func(s *admit.Snapshot, b *Batch) {
				if s.Rules.Version != "" {
					b.add(unixSeconds(s.Rules.LoadedAt), s.Rules.Version)
				}
			},
		},
		{
			Name: "headroom.rules.error",
			Help: "1 while the latest rules were rejected or could not be read.",
			read: func(s *admit.Snapshot, b *Batch) { b.add(oneIf(s.Rules.Error != "")) },
		},
		{
			Name: "headroom.rules.updates", Kind: Counter, Labels: []string{"result"},
			Help: "Versions of the rules that were loaded or rejected.",
			read: func(s *admit.Snapshot, b *Batch) {
				b.add(float64(s.Rules.Loads), "loaded")
				b.add(float64(s.Rules.Rejections), "rejected")
			},
		},
		{
			Name: "headroom.rule.decisions", Kind: Counter, Labels: []string{"rule", "result"},
			Help: "Requests that a limit or list passed or refused. A rule in shadow counts what it would refuse.",
			read: each(limits, func(l *limit, b *Batch) {
				b.add(float64(l.Passed), l.Name, "passed")
				b.add(float64(l.Refused), l.Name, "refused")
			}),
		},
		{
			Name: "headroom.rule.shadow", Labels: []string{"rule"},
			Help: "1 for each rule that is in shadow.",
			read: each(limits, func(l *limit, b *Batch) {
				if l.Shadow {
					b.add(1, l.Name)
				}
			}),
		},
		{
			Name: "headroom.rule.busiest_key", Labels: []string{"rule", "result"},
			Help: "An estimate of the recent requests of a limit's busiest key, which the console names.",
			read: each(limits, func(l *limit, b *Batch) {
				if len(l.Keys) > 0 {
					b.add(float64(l.Keys[0].Passed), l.Name, "passed")
					b.add(float64(l.Keys[0].Refused), l.Name, "refused")
				}
			}),
		},
		{
			Name: "headroom.store.down", Labels: byStore,
			Help: "1 while the store of shared limits fails and each instance decides alone.",
			read: each(stores, func(s *store, b *Batch) { b.add(oneIf(!s.DownSince.IsZero()), s.Name) }),
		},
		{
			Name: "headroom.store.calls", Kind: Counter, Labels: byStore,
			Help: "Calls to the store of shared limits.",
			read: each(stores, func(s *store, b *Batch) { b.add(float64(s.Calls), s.Name) }),
		},
		{
			Name: "headroom.store.failures", Kind: Counter, Labels: byStore,
			Help: "Calls to the store of shared limits that failed.",
			read: each(stores, func(s *store, b *Batch) { b.add(float64(s.Failures), s.Name) }),
		},
	}
}
