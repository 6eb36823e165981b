package deploy_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/headroom/headroom"
	headroomprom "github.com/headroom/headroom/telemetry/prometheus"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// gather returns Headroom's series in a registry, by type, name and labels.
func gather(registry prometheus.Gatherer) map[string]float64 {
	values := make(map[string]float64)
	for _, family := range must(registry.Gather()) {
		for _, metric := range family.Metric {
			key := fmt.Sprint(family.GetType(), " ", family.GetName())
			for _, label := range metric.Label {
				if !strings.HasPrefix(label.GetName(), "otel_scope_") {
					key += " " + label.GetName() + "=" + label.GetValue()
				}
			}
			if strings.HasPrefix(family.GetName(), "headroom_") {
				values[key] = metric.GetCounter().GetValue() + metric.GetGauge().GetValue()
			}
		}
	}
	return values
}

func registryOf(guards ...*headroom.Guard) *prometheus.Registry {
	registry := prometheus.NewRegistry()
	for _, guard := range guards {
		registry.MustRegister(headroomprom.NewCollector(guard))
	}
	return registry
}

func eventually(t *testing.T, attempt func() error) {
	t.Helper()
	for deadline := time.Now().Add(60 * time.Second); ; time.Sleep(100 * time.Millisecond) {
		err := attempt()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}
