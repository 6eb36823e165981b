package headroomotel

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/telemetry/internal/metrics"
)

const flushTimeout = 5 * time.Second

// meterSet is one guard's metrics on one provider.
type meterSet struct {
	guard *headroom.Guard

	mu       sync.Mutex // several readers may collect at once
	families []family
	batch    metrics.Batch
	readings int
	// firstPage is the page whose callback a collection runs first.
	firstPage int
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
	return stop, nil
}

// flush exports the counts since the last interval. The provider's own last
// export comes after the callbacks are gone, so a short job would export nothing.
func flush(provider metric.MeterProvider) {
	if sdk, ok := provider.(interface{ ForceFlush(context.Context) error }); ok {
		ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
		defer cancel()
		if err := sdk.ForceFlush(ctx); err != nil {
			otel.Handle(fmt.Errorf("headroomotel: export the last counts: %w", err))
		}
	}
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

// observe reads the guard once in each collection, and gives each page its part
// of that reading. Callbacks run in a fixed order, but it need not begin with
// page 0: the global provider hands them to a later SDK in the order of a map.
func (s *meterSet) observe(page int, observer metric.Observer, instruments []metric.Float64Observable) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.readings == 0 {
		s.firstPage = page
	}
	if page == s.firstPage {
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
