package headroomotel

import (
	"maps"
	"slices"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/headroom/headroom/telemetry/internal/metrics"
)

// By default the SDK merges an instrument's series past the 1,999th into one
// with no labels, which headroom.requests reaches at 400 routes. The limit is
// for each instrumentation scope, so each guard has scopes of its own, called
// pages here, and a series that finds one full goes to the next and stays there.
// The pages hold two series for each of 20,000 limits, or three for each of 13,000 breakers.
const (
	seriesPerPage = 1999
	pages         = 21
)

// family is one metric's series, each on its page.
type family struct {
	metrics.Metric
	points map[metrics.LabelValues]*point
	pages  [pages][]*point
}

// point is one series as of its latest reading.
type point struct {
	attributes []metric.ObserveOption
	value      float64
	reading    int
}

// update forgets the series that have ended, such as that of a tenant who is no longer heavy.
func (f *family) update(all []metrics.Series, guard string, reading int) {
	for _, series := range all {
		p := f.points[series.Labels]
		if p == nil {
			p = f.place(series.Labels, guard)
		}
		p.value, p.reading = series.Value, reading
	}
	if len(f.points) > len(all) {
		ended := func(p *point) bool { return p.reading != reading }
		maps.DeleteFunc(f.points, func(_ metrics.LabelValues, p *point) bool { return ended(p) })
		for page := range f.pages {
			f.pages[page] = slices.DeleteFunc(f.pages[page], ended)
		}
	}
}

func (f *family) place(labels metrics.LabelValues, guard string) *point {
	attributes := []attribute.KeyValue{attribute.String(metrics.GuardLabel, guard)}
	for i, name := range f.Labels {
		attributes = append(attributes, attribute.String(name, labels[i]))
	}
	p := &point{attributes: []metric.ObserveOption{metric.WithAttributeSet(attribute.NewSet(attributes...))}}
	page := 0
	for page < pages-1 && len(f.pages[page]) >= seriesPerPage {
		page++
	}
	f.points[labels], f.pages[page] = p, append(f.pages[page], p)
	return p
}
