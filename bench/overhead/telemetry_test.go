package overhead

import (
	"context"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/headroom/headroom"
	headroomotel "github.com/headroom/headroom/telemetry/otel"
	headroomprom "github.com/headroom/headroom/telemetry/prometheus"
)

// BenchmarkAcquireExported is BenchmarkAcquire with both exporters on, in a span that is not recorded.
func BenchmarkAcquireExported(b *testing.B) {
	guard, routes := newGuard(b), routeNames()
	prometheus.NewRegistry().MustRegister(headroomprom.NewCollector(guard))
	meters := sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewManualReader()))
	stop, err := headroomotel.Instrument(guard, headroomotel.WithMeterProvider(meters))
	if err != nil {
		b.Fatal(err)
	}
	defer stop()
	tracer := sdktrace.NewTracerProvider(sdktrace.WithSampler(sdktrace.NeverSample())).Tracer("bench")
	ctx, span := tracer.Start(context.Background(), "request")
	defer span.End()

	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		permit, err := guard.Acquire(ctx, headroom.Request{Route: routes[i%routeCount]})
		if err != nil {
			b.Fatal(err)
		}
		permit.Done(nil)
	}
}
