// Package headroomotel shows a guard through OpenTelemetry: metrics, a log
// record for each change of a cap or state, and each decision as attributes of
// the request's span. docs/telemetry.md lists them.
package headroomotel

import (
	"cmp"
	"fmt"
	"sync"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/log"
	"go.opentelemetry.io/otel/metric"

	"github.com/headroom/headroom"
)

const scopeName = "github.com/headroom/headroom"

// Option changes a default of Instrument.
type Option func(*config)

type config struct {
	meters  metric.MeterProvider
	loggers log.LoggerProvider
}

// meterProvider is asked again at the stop, as the global one may have been set since.
func (c *config) meterProvider() metric.MeterProvider {
	return cmp.Or(c.meters, otel.GetMeterProvider())
}

// WithMeterProvider says where metrics go. Default, and for nil: the global provider.
func WithMeterProvider(provider metric.MeterProvider) Option {
	return func(c *config) { c.meters = provider }
}

// WithLoggerProvider says where log records go. Default, and for nil: the global provider.
func WithLoggerProvider(provider log.LoggerProvider) Option {
	return func(c *config) { c.loggers = provider }
}

// Instrument turns on metrics, log records and span attributes, until stop is
// called. Stop writes the records that were held back and exports the last
// counts, waiting up to 5 s for that, so call it before the providers shut
// down. Guards can share providers if headroom.WithName gives each its own name.
//
// Headroom starts no span. It writes on the one in the request's context, so
// the tracing middleware must run before Headroom's.
func Instrument(guard *headroom.Guard, options ...Option) (stop func(), err error) {
	var c config
	for _, option := range options {
		option(&c)
	}
	stopMetrics, err := observeMetrics(guard, c.meterProvider())
	if err != nil {
		return nil, fmt.Errorf("headroomotel: %w", err)
	}
	stopLog, stopSpans := logEvents(guard, cmp.Or(c.loggers, otel.GetLoggerProvider()).Logger(scopeName)), annotateSpans(guard)
	return sync.OnceFunc(func() {
		stopSpans()
		stopLog()
		flush(c.meterProvider())
		stopMetrics()
	}), nil
}
