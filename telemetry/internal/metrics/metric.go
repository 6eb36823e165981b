// Package metrics defines every metric once, as a function of a snapshot. The
// Prometheus and OpenTelemetry outputs both walk Table, so they cannot disagree.
package metrics

import (
	"slices"
	"strings"

	"github.com/headroom/headroom/admit"
)

// GuardLabel is the label, on every series, that names the guard.
const GuardLabel = "guard"

// Kind says how a metric's values behave.
type Kind uint8

// The kinds of metric.
const (
	Gauge   Kind = iota // a reading that makes no sense summed
	Amount              // a number of things now, which can be summed
	Counter             // a total that only grows
)

// Units, as OpenTelemetry spells them. A plain number has none.
const (
	seconds   = "s"
	ratio     = "1"
	perSecond = "{request}/s"
)

// Metric is one family of series.
type Metric struct {
	// Name is the OpenTelemetry name, with dots and no unit.
	Name string
	Unit string
	Kind Kind
	Help string
	// Labels are in addition to GuardLabel.
	Labels []string

	read reader
}

// LabelValues are the values of a metric's Labels, in order.
type LabelValues [3]string

// Series is one value of a metric.
type Series struct {
	Labels LabelValues
	Value  float64
}

type reader func(*admit.Snapshot, *Batch)

// Table returns every metric.
func Table() []Metric {
	return slices.Concat(
		guardMetrics(), tenantMetrics(), systemMetrics(), groupMetrics(), routeMetrics(),
		rulesMetrics(), outgoingMetrics(), degradationMetrics(),
	)
}

// PrometheusName returns the name that OpenTelemetry's translation to Prometheus gives.
func (m *Metric) PrometheusName() string {
	name := strings.ReplaceAll(m.Name, ".", "_")
	switch m.Unit {
	case seconds:
		name += "_seconds"
	case ratio:
		name += "_ratio"
	case perSecond:
		name += "_per_second"
	}
	if m.Kind == Counter {
		name += "_total"
	}
	return name
}
