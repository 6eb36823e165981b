package headroomotel

import (
	"context"
	"errors"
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
const (
	seriesPerPage = 1999
	pages         = 12
)

// meterSet is one guard's metrics on one provider.
type meterSet struct {
	guard *headroom.Guard

	mu       sync.Mutex // several readers may collect at once
	families []family
	batch    metrics.Batch
	// walks counts the passes over the table, and lastPage is the highest that was ever used.
	walks, lastPage int
}

type family struct {
	metrics.Metric
	placed map[metrics.LabelValues]*placement
	filled [pages]int
}

type placement struct {
	attributes []metric.ObserveOption
	page, walk int
}

func observeMetrics(guard *headroom.Guard, provider metric.MeterProvider) (stop func(), err error) {
	set := &meterSet{guard: guard}
	for _, m := range metrics.Table() {
		set.families = append(set.families, family{Metric: m, placed: make(map[metrics.LabelValues]*placement)})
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

func (s *meterSet) observe(page int, observer metric.Observer, instruments []metric.Float64Observable) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if page > s.lastPage {
		return
	}
	s.walks++
	snapshot := s.guard.Snapshot()
	for i := range s.families {
		f := &s.families[i]
		if page > 0 && f.filled[page] == 0 {
			continue
		}
		all := s.batch.Read(&f.Metric, &snapshot)
		for _, series := range all {
			p := f.placed[series.Labels]
			if p == nil {
				p = f.place(series.Labels, snapshot.Guard)
				s.lastPage = max(s.lastPage, p.page)
			}
			p.walk = s.walks
			if p.page == page {
				observer.ObserveFloat64(instruments[i], series.Value, p.attributes...)
			}
		}
		if len(f.placed) > len(all) {
			f.forgetBefore(s.walks)
		}
	}
}

func (f *family) place(labels metrics.LabelValues, guard string) *placement {
	attributes := []attribute.KeyValue{attribute.String(metrics.GuardLabel, guard)}
	for i, name := range f.Labels {
		attributes = append(attributes, attribute.String(name, labels[i]))
	}
	p := &placement{attributes: []metric.ObserveOption{metric.WithAttributeSet(attribute.NewSet(attributes...))}}
	for p.page < pages-1 && f.filled[p.page] >= seriesPerPage {
		p.page++
	}
	f.filled[p.page]++
	f.placed[labels] = p
	return p
}

// forgetBefore drops the series that have ended, such as a tenant's that is no longer heavy.
func (f *family) forgetBefore(walk int) {
	for labels, p := range f.placed {
		if p.walk < walk {
			f.filled[p.page]--
			delete(f.placed, labels)
		}
	}
}
