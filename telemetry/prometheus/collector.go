// Package headroomprom shows a guard to Prometheus. It costs a request nothing:
// each scrape reads one snapshot. docs/telemetry.md lists the metrics.
package headroomprom

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/telemetry/internal/metrics"
)

// NewCollector returns the guard's metrics, for the caller to register. Guards
// can share a registry if headroom.WithName gives each its own name.
func NewCollector(guard *headroom.Guard) prometheus.Collector {
	c := &collector{guard: guard}
	for _, metric := range metrics.Table() {
		desc := prometheus.NewDesc(metric.PrometheusName(), metric.Help, metric.Labels, prometheus.Labels{metrics.GuardLabel: guard.Name()})
		c.families = append(c.families, family{metric, desc})
	}
	return c
}

type collector struct {
	guard    *headroom.Guard
	families []family
}

type family struct {
	metrics.Metric
	desc *prometheus.Desc
}

func (c *collector) Describe(descs chan<- *prometheus.Desc) {
	for i := range c.families {
		descs <- c.families[i].desc
	}
}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	snapshot := c.guard.Snapshot()
	var batch metrics.Batch
	for i := range c.families {
		f := &c.families[i]
		valueType := prometheus.GaugeValue
		if f.Kind == metrics.Counter {
			valueType = prometheus.CounterValue
		}
		for _, series := range batch.Read(&f.Metric, &snapshot) {
			out <- prometheus.MustNewConstMetric(f.desc, valueType, series.Value, series.Labels[:len(f.Labels)]...)
		}
	}
}
