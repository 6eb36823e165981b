package headroomprom_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/headroom/headroom"
	headroomprom "github.com/headroom/headroom/telemetry/prometheus"
)

func ExampleNewCollector() {
	guard, err := headroom.New()
	if err != nil {
		log.Fatal(err)
	}
	defer guard.Close()
	admin := http.NewServeMux()

	registry := prometheus.NewRegistry()
	registry.MustRegister(headroomprom.NewCollector(guard))
	admin.Handle("/metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))

	_ = guard.Do(context.Background(), headroom.Request{Route: "resize"}, func(context.Context) error { return nil })
	reply := httptest.NewRecorder()
	admin.ServeHTTP(reply, httptest.NewRequest("GET", "/metrics", nil))
	for line := range strings.Lines(reply.Body.String()) {
		if strings.Contains(line, `result="success"`) {
			fmt.Print(line)
		}
	}
	// Output: headroom_requests_total{guard="default",result="success",route="resize"} 1
}
