package metrics

import "github.com/headroom/headroom/admit"

func degradationMetrics() []Metric {
	type (
		feature  = admit.FeatureState
		fallback = admit.FallbackState
	)
	features := func(s *admit.Snapshot) []feature { return s.Degradation.Features }
	fallbacks := func(s *admit.Snapshot) []fallback { return s.Degradation.Fallbacks }
	byFeature := []string{"feature"}
	return []Metric{
		{
			Name: "headroom.degradation.level",
			Help: "The degradation level, from 0 (everything on) to 3.",
			read: func(s *admit.Snapshot, b *Batch) {
				if s.Degradation.InUse {
					b.add(float64(s.Degradation.Level))
				}
			},
		},
		{
			Name: "headroom.degradation.pinned",
			Help: "1 while an operator has pinned the level.",
			read: func(s *admit.Snapshot, b *Batch) {
				if s.Degradation.InUse {
					b.add(oneIf(s.Degradation.Pinned))
				}
			},
		},
		{
			Name: "headroom.degradation.load",
			Help: "The saturation that the level follows.",
			read: func(s *admit.Snapshot, b *Batch) {
				if s.Degradation.InUse {
					b.add(s.Degradation.Load)
				}
			},
		},
		{
			Name: "headroom.feature.on", Labels: byFeature,
			Help: "1 while a feature is on.",
			read: each(features, func(f *feature, b *Batch) { b.add(oneIf(f.On), f.Name) }),
		},
		{
			Name: "headroom.feature.off_at", Labels: byFeature,
			Help: "The level that turns a feature off, or 0 if none does.",
			read: each(features, func(f *feature, b *Batch) { b.add(float64(f.OffAt), f.Name) }),
		},
		{
			Name: "headroom.feature.overridden", Labels: byFeature,
			Help: "1 while an operator's switch decides, not the level.",
			read: each(features, func(f *feature, b *Batch) { b.add(oneIf(f.Overridden), f.Name) }),
		},
		{
			Name: "headroom.fallback.answers", Kind: Counter, Labels: []string{"fallback", "source"},
			Help: "Degraded answers, cached or static.",
			read: each(fallbacks, func(f *fallback, b *Batch) {
				b.add(float64(f.Cached), f.Name, "cached")
				b.add(float64(f.Static), f.Name, "static")
			}),
		},
	}
}
