package headroomprom

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/headroom/headroom/telemetry/internal/metrics"
)

// family makes one metric's samples in a few allocations. prometheus.NewConstMetric
// takes about ten for each, which was a fifth of BenchmarkScrape.
type family struct {
	metrics.Metric
	desc  *prometheus.Desc
	guard *dto.LabelPair
	// order lists the positions in Labels by name, as a registry wants them. The guard's is -1.
	order []int
}

func newFamily(metric metrics.Metric, guard string) *family {
	f := &family{
		Metric: metric,
		desc:   prometheus.NewDesc(metric.PrometheusName(), metric.Help, metric.Labels, prometheus.Labels{metrics.GuardLabel: guard}),
		guard:  &dto.LabelPair{Name: new(metrics.GuardLabel), Value: &guard},
	}
	for _, name := range slices.Sorted(slices.Values(append([]string{metrics.GuardLabel}, metric.Labels...))) {
		f.order = append(f.order, slices.Index(metric.Labels, name))
	}
	return f
}

func (f *family) samples(all []metrics.Series) []sample {
	samples := make([]sample, len(all))
	pairs := make([]dto.LabelPair, len(all)*len(f.Labels))
	for i := range samples {
		s := &samples[i]
		s.family, s.Series = f, all[i]
		for j, position := range f.order {
			s.pairs[j] = f.guard
			if position >= 0 {
				pair := &pairs[i*len(f.Labels)+position]
				pair.Name, pair.Value = &f.Labels[position], &s.Labels[position]
				s.pairs[j] = pair
			}
		}
	}
	return samples
}

// sample is a prometheus.Metric.
type sample struct {
	metrics.Series
	family *family
	pairs  [len(metrics.LabelValues{}) + 1]*dto.LabelPair
}

func (s *sample) Desc() *prometheus.Desc { return s.family.desc }

func (s *sample) Write(out *dto.Metric) error {
	// Clipped, because a registerer that adds labels appends to it.
	out.Label = slices.Clip(s.pairs[:len(s.family.order)])
	if s.family.Kind == metrics.Counter {
		out.Counter = &dto.Counter{Value: &s.Value}
	} else {
		out.Gauge = &dto.Gauge{Value: &s.Value}
	}
	return nil
}
