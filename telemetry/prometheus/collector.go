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
		c.families = append(c.families, newFamily(metric, guard.Name()))
	}
	return c
}

type collector struct {
	guard    *headroom.Guard
	families []*family
}

func (c *collector) Describe(descs chan<- *prometheus.Desc) {
	for _, f := range c.families {
		descs <- f.desc
	}
}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	snapshot := c.guard.Snapshot()
	var batch metrics.Batch
	for _, f := range c.families {
		samples := f.samples(batch.Read(&f.Metric, &snapshot))
		for i := range samples {
			out <- &samples[i]
		}
	}
}
