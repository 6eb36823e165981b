//go:build !race

package headroomotel_test

import (
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/internal/guardtest"
	headroomprom "github.com/headroom/headroom/telemetry/prometheus"
)

func TestNoAllocationWithBothExporters(t *testing.T) {
	guard := guardtest.New(t)
	instrument(t, guard)
	prometheus.NewRegistry().MustRegister(headroomprom.NewCollector(guard))
	unsampled, _ := sdktrace.NewTracerProvider(sdktrace.WithSampler(sdktrace.NeverSample())).Tracer("test").Start(t.Context(), "request")
	allocations := testing.AllocsPerRun(10_000, func() {
		permit, _ := guard.Acquire(unsampled, headroom.Request{Route: "GET /orders"})
		permit.Done(nil)
	})
	if allocations != 0 {
		t.Errorf("Acquire and Done allocate %v times", allocations)
	}
}
