package deploy_test

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlplog/otlploghttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdklog "go.opentelemetry.io/otel/sdk/log"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	otlpcommon "go.opentelemetry.io/proto/otlp/common/v1"
	otlplogs "go.opentelemetry.io/proto/otlp/logs/v1"
	otlpmetrics "go.opentelemetry.io/proto/otlp/metrics/v1"
	otlptrace "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/internal/guardtest"
	headroomhttp "github.com/headroom/headroom/middleware/http"
	headroomotel "github.com/headroom/headroom/telemetry/otel"
)

// receiver is the other end of OTLP over HTTP.
type receiver struct {
	mu      sync.Mutex
	metrics otlpmetrics.MetricsData
	logs    otlplogs.LogsData
	traces  otlptrace.TracesData
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	into := map[string]proto.Message{"/v1/metrics": &r.metrics, "/v1/logs": &r.logs, "/v1/traces": &r.traces}[request.URL.Path]
	if err := (proto.UnmarshalOptions{Merge: true}).Unmarshal(must(io.ReadAll(request.Body)), into); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
	}
}

func attribute(attributes []*otlpcommon.KeyValue, key string) *otlpcommon.AnyValue {
	for _, kv := range attributes {
		if kv.Key == key {
			return kv.Value
		}
	}
	return nil
}

// exportTo sends a guard's telemetry to url, and returns tracing middleware and a last flush.
// No export times out, so a request that waited for one would never end.
func exportTo(t *testing.T, guard *headroom.Guard, url string, interval time.Duration) (trace func(http.Handler) http.Handler, shutDown func()) {
	ctx := context.Background()
	meters := sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewPeriodicReader(
		must(otlpmetrichttp.New(ctx, otlpmetrichttp.WithEndpointURL(url+"/v1/metrics"), otlpmetrichttp.WithTimeout(time.Hour))),
		sdkmetric.WithInterval(interval), sdkmetric.WithTimeout(time.Hour))))
	loggers := sdklog.NewLoggerProvider(sdklog.WithProcessor(sdklog.NewBatchProcessor(
		must(otlploghttp.New(ctx, otlploghttp.WithEndpointURL(url+"/v1/logs"), otlploghttp.WithTimeout(time.Hour))),
		sdklog.WithExportInterval(interval), sdklog.WithExportTimeout(time.Hour))))
	tracers := sdktrace.NewTracerProvider(sdktrace.WithBatcher(
		must(otlptracehttp.New(ctx, otlptracehttp.WithEndpointURL(url+"/v1/traces"), otlptracehttp.WithTimeout(time.Hour))),
		sdktrace.WithBatchTimeout(interval), sdktrace.WithExportTimeout(time.Hour)))
	stop := must(headroomotel.Instrument(guard, headroomotel.WithMeterProvider(meters), headroomotel.WithLoggerProvider(loggers)))

	trace = func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			ctx, span := tracers.Tracer("test").Start(r.Context(), "request")
			defer span.End()
			next.ServeHTTP(w, r.WithContext(ctx))
		})
	}
	return trace, func() {
		stop()
		for _, err := range []error{meters.Shutdown(ctx), loggers.Shutdown(ctx), tracers.Shutdown(ctx)} {
			if err != nil {
				t.Error(err)
			}
		}
	}
}

func TestOTLPCountsEqualWhatTheClientSaw(t *testing.T) {
	t.Parallel()
	var received receiver
	collector := httptest.NewServer(&received)
	defer collector.Close()
	guard := guardtest.New(t, headroom.WithMaxLimit(2))
	trace, shutDown := exportTo(t, guard, collector.URL, time.Hour)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /orders", func(http.ResponseWriter, *http.Request) { time.Sleep(20 * time.Millisecond) })
	server := httptest.NewServer(trace(headroomhttp.Middleware(guard)(mux)))

	var admitted, refused atomic.Int64
	var clients sync.WaitGroup
	for range 40 {
		clients.Go(func() {
			for range 20 {
				reply := must(server.Client().Get(server.URL + "/orders"))
				reply.Body.Close()
				map[int]*atomic.Int64{http.StatusOK: &admitted, http.StatusTooManyRequests: &refused}[reply.StatusCode].Add(1)
			}
		})
	}
	clients.Wait()
	server.Close()
	guard.SetMode(headroom.Shadow)
	guard.Publish(headroom.Event{Kind: admit.EventLimit, Subject: "\xff", Message: "\xff", Inputs: []admit.Input{{Name: "latency_seconds", Value: 0.5}}})
	guard.Close()
	direct := gather(registryOf(guard))
	shutDown()
	if admitted.Load() == 0 || refused.Load() == 0 {
		t.Fatalf("%d admitted and %d refused: the server was not overloaded", admitted.Load(), refused.Load())
	}
	received.mu.Lock()
	defer received.mu.Unlock()

	results := make(map[string]int64)
	for _, metric := range received.metrics.ResourceMetrics[0].ScopeMetrics[0].Metrics {
		for _, point := range metric.GetSum().GetDataPoints() {
			if metric.Name == "headroom.requests" && point.GetAsDouble() > 0 {
				result := attribute(point.Attributes, "result").GetStringValue()
				results[result] = int64(point.GetAsDouble())
				if got := direct["COUNTER headroom_requests_total guard=default result="+result+" route=GET /orders"]; got != point.GetAsDouble() {
					t.Errorf("%s is %v for Prometheus and %v over OTLP", result, got, point.GetAsDouble())
				}
			}
		}
	}
	if want := map[string]int64{"success": admitted.Load(), "refused": refused.Load()}; !maps.Equal(results, want) {
		t.Errorf("metrics count %v; the client saw %v", results, want)
	}

	decisions, waited := make(map[string]int64), 0.0
	for _, batch := range received.traces.ResourceSpans {
		for _, span := range batch.ScopeSpans[0].Spans {
			decisions[attribute(span.Attributes, "headroom.decision").GetStringValue()]++
			waited += attribute(span.Attributes, "headroom.wait_seconds").GetDoubleValue()
		}
	}
	if want := map[string]int64{"admitted": admitted.Load(), "refused": refused.Load()}; !maps.Equal(decisions, want) || waited == 0 {
		t.Errorf("spans count %v, with %v s of waiting; the client saw %v", decisions, waited, want)
	}

	changes, seen := int64(0), make(map[string]bool)
	for _, batch := range received.logs.ResourceLogs {
		for _, record := range batch.ScopeLogs[0].LogRecords {
			field := func(name string) *otlpcommon.AnyValue { return attribute(record.Attributes, "headroom."+name) }
			changes += field("changes").GetIntValue()
			seen[fmt.Sprintln(record.EventName, record.SeverityNumber, field("old").GetStringValue(), field("new").GetStringValue(),
				field("reason").GetStringValue(), field("input.latency_seconds").GetDoubleValue(), record.Body.GetStringValue())] = true
		}
	}
	if want := direct["COUNTER headroom_events_total guard=default"]; float64(changes) != want {
		t.Errorf("log records count %d changes, of %v: %v", changes, want, guard.Snapshot().Events)
	}
	for _, want := range []string{
		"headroom.mode SEVERITY_NUMBER_INFO enforce shadow set 0 mode enforce -> shadow\n",
		"headroom.limit SEVERITY_NUMBER_INFO    0.5 \uFFFD\n",
	} {
		if !seen[want] {
			t.Errorf("no record %q among %v", want, seen)
		}
	}
}

func TestStalledCollectorHoldsUpNoRequest(t *testing.T) {
	t.Parallel()
	var stalled sync.Map
	release := make(chan struct{})
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		stalled.Store(r.URL.Path, true)
		<-release
	}))
	defer collector.Close()
	guard := guardtest.New(t)
	trace, shutDown := exportTo(t, guard, collector.URL, 10*time.Millisecond)
	defer shutDown()
	defer close(release)
	handler := trace(headroomhttp.Middleware(guard)(http.NotFoundHandler()))
	serve := func() {
		guard.Publish(headroom.Event{Kind: admit.EventLimit})
		handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest("GET", "/", nil))
	}
	serve()
	eventually(t, func() error {
		for _, path := range []string{"/v1/metrics", "/v1/logs", "/v1/traces"} {
			if _, found := stalled.Load(path); !found {
				return fmt.Errorf("nothing was sent to %s", path)
			}
		}
		return nil
	})

	const requests = 5000 // more than any of the exporters' queues holds
	var served atomic.Int64
	go func() {
		for range requests {
			serve()
			served.Add(1)
		}
	}()
	guardtest.Await(t, "every request is served", func() bool { return served.Load() == requests })
}
