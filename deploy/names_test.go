package deploy_test

import (
	"fmt"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	otelprom "go.opentelemetry.io/otel/exporters/prometheus"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/internal/guardtest"
	"github.com/headroom/headroom/internal/telemetrytest"
	headroomotel "github.com/headroom/headroom/telemetry/otel"
)

func TestBothRoutesGiveTheSameNamesAndValues(t *testing.T) {
	t.Parallel()
	everything, wide := guardtest.New(t), guardtest.New(t, headroom.WithName("wide"))
	everything.AddSource(telemetrytest.Source(telemetrytest.Everything))
	wide.AddSource(telemetrytest.Source(func(s *admit.Snapshot) {
		telemetrytest.Everything(s)
		for i := range 1000 {
			s.Routes = append(s.Routes, admit.RouteState{Name: fmt.Sprint("route ", i), Success: uint64(i)})
		}
	}))
	translated := prometheus.NewRegistry()
	provider := sdkmetric.NewMeterProvider(sdkmetric.WithReader(must(otelprom.New(otelprom.WithRegisterer(translated)))))
	for _, guard := range []*headroom.Guard{everything, wide} {
		defer must(headroomotel.Instrument(guard, headroomotel.WithMeterProvider(provider)))()
	}

	direct, viaOTel := gather(registryOf(everything, wide)), gather(translated)
	if len(direct) < 6000 || len(direct) != len(viaOTel) {
		t.Errorf("%d series directly and %d through OpenTelemetry", len(direct), len(viaOTel))
	}
	for key, want := range direct {
		if got, found := viaOTel[key]; !found || got != want {
			t.Fatalf("%s is %v directly, and through OpenTelemetry %v (found: %v)", key, want, got, found)
		}
	}
}
