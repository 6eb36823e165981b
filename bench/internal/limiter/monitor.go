package limiter

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"github.com/headroom/headroom"
	headroomotel "github.com/headroom/headroom/telemetry/otel"
	headroomprom "github.com/headroom/headroom/telemetry/prometheus"
)

const (
	exportEvery = 5 * time.Second
	// pollEvery is the pace of the console's own script.
	pollEvery = time.Second
)

// monitor serves a guard's outputs on a loopback port, and stands in for
// Prometheus, an OpenTelemetry Collector and a browser with the console open.
func monitor(guard *headroom.Guard, console http.Handler) error {
	registry := prometheus.NewRegistry()
	registry.MustRegister(headroomprom.NewCollector(guard))
	mux := http.NewServeMux()
	mux.Handle("/", console)
	mux.Handle("/metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("/v1/metrics", func(_ http.ResponseWriter, r *http.Request) { _ = drain(r.Body) })
	admin := httptest.NewServer(mux).URL

	exporter, err := otlpmetrichttp.New(context.Background(), otlpmetrichttp.WithEndpointURL(admin+"/v1/metrics"))
	if err != nil {
		return err
	}
	meters := sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewPeriodicReader(exporter, sdkmetric.WithInterval(exportEvery))))
	if _, err := headroomotel.Instrument(guard, headroomotel.WithMeterProvider(meters)); err != nil {
		return err
	}

	go repeat(exportEvery, func() error { return get(admin+"/metrics", drain) })
	var seen struct {
		Recording  string
		PointCount int
	}
	go repeat(pollEvery, func() error {
		return get(fmt.Sprintf("%s/?state&recording=%s&after=%d", admin, seen.Recording, seen.PointCount),
			func(body io.Reader) error { return json.NewDecoder(body).Decode(&seen) })
	})
	return nil
}

// repeat ends the process on a failure, as a run with an output missing would flatter the limiter.
func repeat(every time.Duration, read func() error) {
	for ticks := time.Tick(every); ; <-ticks {
		if err := read(); err != nil {
			log.Fatal(Full, ": ", err)
		}
	}
}

func get(url string, read func(io.Reader) error) error {
	response, err := http.Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", url, response.Status)
	}
	return read(response.Body)
}

func drain(body io.Reader) error {
	_, err := io.Copy(io.Discard, body)
	return err
}
