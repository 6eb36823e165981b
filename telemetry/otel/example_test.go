package headroomotel_test

import (
	"context"
	"fmt"
	"log"

	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/headroom/headroom"
	headroomotel "github.com/headroom/headroom/telemetry/otel"
)

// With no option, metrics and log records go to the global providers.
func ExampleInstrument() {
	guard, err := headroom.New()
	if err != nil {
		log.Fatal(err)
	}
	defer guard.Close()

	stop, err := headroomotel.Instrument(guard)
	if err != nil {
		log.Fatal(err)
	}
	defer stop()
}

func ExampleWithMeterProvider() {
	guard, err := headroom.New()
	if err != nil {
		log.Fatal(err)
	}
	defer guard.Close()
	reader := sdkmetric.NewManualReader()
	stop, err := headroomotel.Instrument(guard, headroomotel.WithMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))))
	if err != nil {
		log.Fatal(err)
	}
	defer stop()

	permit, _ := guard.Acquire(context.Background(), headroom.Request{Route: "resize"})
	defer permit.Done(nil)
	var collected metricdata.ResourceMetrics
	if err := reader.Collect(context.Background(), &collected); err != nil {
		log.Fatal(err)
	}
	for _, metric := range collected.ScopeMetrics[0].Metrics {
		if metric.Name == "headroom.inflight" {
			fmt.Println(metric.Name, metric.Data.(metricdata.Sum[float64]).DataPoints[0].Value)
		}
	}
	// Output: headroom.inflight 1
}
