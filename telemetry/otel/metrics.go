package headroomotel

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/telemetry/internal/metrics"
)

// By default the SDK merges an instrument's series past the 1,999th into one
// with no labels, which headroom.requests reaches at 400 routes. The limit is
// for each instrumentation scope, so each guard has scopes of its own, called
// pages here, and a series that finds one full goes to the next and stays there.
// The pages hold the largest metric: two series for each of 20,000 rules.
const (
	seriesPerPage = 1999
	pages         = 21
)

// meterSet is one guard's metrics on one provider.
type meterSet struct {
	guard *headroom.Guard

	mu       sync.Mutex // several readers may collect at once
	families []family
	batch    metrics.Batch
	readings int
}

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

func observeMetrics(guard *headroom.Guard, provider metric.MeterProvider) (stop func(), err error) {
	set := &meterSet{guard: guard}
	for _, m := range metrics.Table() {
		set.families = append(set.families, family{Metric: m, points: make(map[metrics.LabelValues]*point)})
	}
	var registrations []metric.Registration
	stop = func() {
		for _, registration := range registrations {
			if err := registration.Unregister(); err != nil {
				otel.Handle(err)
			}
		}
	}
	for page := range pages {
		registration, err := set.register(provider, page)
		if err != nil {
			stop()
			return nil, err
		}
		registrations = append(registrations, registration)
	}
	return sync.OnceFunc(stop), nil
}

func (s *meterSet) register(provider metric.MeterProvider, page int) (metric.Registration, error) {
	meter := provider.Meter(scopeName, metric.WithInstrumentationAttributes(
		attribute.String(metrics.GuardLabel, s.guard.Name()), attribute.Int("page", page)))
	instruments := make([]metric.Float64Observable, len(s.families))
	observables := make([]metric.Observable, len(s.families))
	errs := make([]error, len(s.families))
	for i := range s.families {
		instruments[i], errs[i] = newInstrument(meter, &s.families[i].Metric)
		observables[i] = instruments[i]
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return meter.RegisterCallback(func(_ context.Context, observer metric.Observer) error {
		s.observe(page, observer, instruments)
		return nil
	}, observables...)
}

func newInstrument(meter metric.Meter, m *metrics.Metric) (metric.Float64Observable, error) {
	unit, help := metric.WithUnit(m.Unit), metric.WithDescription(m.Help)
	switch m.Kind {
	case metrics.Counter:
		return meter.Float64ObservableCounter(m.Name, unit, help)
	case metrics.Amount:
		return meter.Float64ObservableUpDownCounter(m.Name, unit, help)
	default:
		return meter.Float64ObservableGauge(m.Name, unit, help)
	}
}

// observe reads the guard for the first page, whose callback was registered
// first, and gives the other pages their part of that reading.
func (s *meterSet) observe(page int, observer metric.Observer, instruments []metric.Float64Observable) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if page == 0 {
		s.readings++
		snapshot := s.guard.Snapshot()
		for i := range s.families {
			f := &s.families[i]
			f.update(s.batch.Read(&f.Metric, &snapshot), snapshot.Guard, s.readings)
		}
	}
	for i := range s.families {
		for _, p := range s.families[i].pages[page] {
			observer.ObserveFloat64(instruments[i], p.value, p.attributes...)
		}
	}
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
