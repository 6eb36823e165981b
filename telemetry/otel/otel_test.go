package headroomotel_test

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/internal/guardtest"
	"github.com/headroom/headroom/internal/telemetrytest"
	headroomotel "github.com/headroom/headroom/telemetry/otel"
)

// instrument puts the guards on one provider with the SDK's defaults.
func instrument(tb testing.TB, guards ...*headroom.Guard) (reader *sdkmetric.ManualReader, stops []func()) {
	reader = sdkmetric.NewManualReader()
	provider := sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))
	for _, guard := range guards {
		stop, err := headroomotel.Instrument(guard, headroomotel.WithMeterProvider(provider))
		if err != nil {
			tb.Fatal(err)
		}
		tb.Cleanup(stop)
		stops = append(stops, stop)
	}
	return reader, stops
}

type point struct {
	page  int64
	value float64
}

// collect returns one metric's points by their attributes.
func collect(t *testing.T, reader *sdkmetric.ManualReader, name string) map[string]point {
	t.Helper()
	var collected metricdata.ResourceMetrics
	if err := reader.Collect(t.Context(), &collected); err != nil {
		t.Fatal(err)
	}
	points := make(map[string]point)
	for _, scope := range collected.ScopeMetrics {
		page, _ := scope.Scope.Attributes.Value("page")
		for _, metric := range scope.Metrics {
			if metric.Name != name {
				continue
			}
			sum, _ := metric.Data.(metricdata.Sum[float64])
			gauge, _ := metric.Data.(metricdata.Gauge[float64])
			for _, p := range append(sum.DataPoints, gauge.DataPoints...) {
				key := p.Attributes.Encoded(attribute.DefaultEncoder())
				if _, seen := points[key]; seen {
					t.Errorf("%s{%s} came twice", name, key)
				}
				points[key] = point{page.AsInt64(), p.Value}
			}
		}
	}
	return points
}

func TestGuardsShareAProviderAndStopApart(t *testing.T) {
	api, jobs := guardtest.New(t, headroom.WithName("api")), guardtest.New(t, headroom.WithName("jobs"))
	reader, stops := instrument(t, api, jobs)
	for _, guard := range []*headroom.Guard{api, api, jobs} {
		telemetrytest.Serve(t, guard, headroom.Request{Route: "a"})
	}
	const apiSuccess, jobsSuccess = "guard=api,result=success,route=a", "guard=jobs,result=success,route=a"
	if points := collect(t, reader, "headroom.requests"); points[apiSuccess].value != 2 || points[jobsSuccess].value != 1 {
		t.Errorf("points = %v", points)
	}
	stops[0]()
	if points := collect(t, reader, "headroom.requests"); len(points) != 5 || points[jobsSuccess].value != 1 {
		t.Errorf("after api stopped, points = %v", points)
	}
}

func TestNoSeriesIsLostToTheSDKsLimitOrChangesScope(t *testing.T) {
	guard := guardtest.New(t)
	reader, _ := instrument(t, guard)
	telemetrytest.ServeRoutes(t, guard, 500, 1)
	before := collect(t, reader, "headroom.requests")
	telemetrytest.ServeRoutes(t, guard, 3000, 1)
	after := collect(t, reader, "headroom.requests")

	total := 0.0
	for key, p := range after {
		total += p.value
		if old, was := before[key]; was && old.page != p.page {
			t.Fatalf("%s moved from page %d to %d", key, old.page, p.page)
		}
	}
	if want := 5 * len(guard.Snapshot().Routes); len(before) != 2500 || len(after) != want || total != 3500 {
		t.Errorf("%d series, then %d that count %v requests; want 2500, then %d that count 3500", len(before), len(after), total, want)
	}
}

func TestProviderMayBeSetAfterInstrument(t *testing.T) {
	guard := guardtest.New(t)
	stop, err := headroomotel.Instrument(guard)
	if err != nil {
		t.Fatal(err)
	}
	defer stop()
	reader := globalReader()
	telemetrytest.ServeRoutes(t, guard, 2000, 1)
	if got, want := len(collect(t, reader, "headroom.requests")), 5*len(guard.Snapshot().Routes); got != want {
		t.Errorf("the first collection has %d series, want %d", got, want)
	}
}

// globalReader sets the global provider, which hands over its callbacks only once in a process.
var globalReader = sync.OnceValue(func() *sdkmetric.ManualReader {
	reader := sdkmetric.NewManualReader()
	otel.SetMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)))
	return reader
})

func TestEndedSeriesGiveUpTheirPlace(t *testing.T) {
	guard := guardtest.New(t)
	reader, _ := instrument(t, guard)
	next := 0
	guard.AddSource(telemetrytest.Source(func(s *admit.Snapshot) {
		for range 450 {
			next++
			s.Rules.Limits = append(s.Rules.Limits, admit.LimitState{Name: strconv.Itoa(next), Shadow: true})
		}
	}))
	for range 8 {
		points := collect(t, reader, "headroom.rule.shadow")
		if len(points) != 450 {
			t.Fatalf("%d series, want 450", len(points))
		}
		for key, p := range points {
			if p.page != 0 {
				t.Fatalf("%s is on page %d, though the first has room", key, p.page)
			}
		}
	}
}

func TestSpanCarriesDecisionAndWait(t *testing.T) {
	check := headroom.CheckFunc(func(_ context.Context, admission *headroom.Admission) *headroom.Refusal {
		if admission.Request.Route == "banned" {
			return &headroom.Refusal{Reason: admit.ReasonDenied, Rule: "list"}
		}
		admission.Delay = 250 * time.Millisecond
		return nil
	})
	for _, c := range []struct {
		decision, route string
		mode            headroom.Mode
		timeout         time.Duration
		want            map[string]string
	}{
		{"admitted", "a\xff", headroom.Enforce, time.Hour, map[string]string{"route": "a\uFFFD", "wait_seconds": "0.25"}},
		{"refused", "banned", headroom.Enforce, time.Hour, map[string]string{"reason": "denied", "rule": "list"}},
		{"shadow_refused", "banned", headroom.Shadow, time.Hour, map[string]string{"reason": "denied", "rule": "list"}},
		{"cancelled", "a", headroom.Enforce, 0, nil},
	} {
		t.Run(c.decision, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				guard := guardtest.New(t, headroom.WithChecks(check), headroom.WithMode(c.mode))
				instrument(t, guard)
				spans := tracetest.NewSpanRecorder()
				ctx, span := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)).Tracer("test").Start(t.Context(), "request")
				ctx, cancel := context.WithTimeout(ctx, c.timeout)
				defer cancel()
				permit, _ := guard.Acquire(ctx, headroom.Request{Route: c.route, Priority: headroom.Critical})
				permit.Done(nil)
				span.End()

				want := map[string]string{"guard": "default", "route": c.route, "priority": "critical", "decision": c.decision, "wait_seconds": "0"}
				maps.Copy(want, c.want)
				got := make(map[string]string)
				for _, kv := range spans.Ended()[0].Attributes() {
					got[string(kv.Key)[len("headroom."):]] = fmt.Sprint(kv.Value.AsInterface())
				}
				if !maps.Equal(got, want) {
					t.Errorf("attributes = %v, want %v", got, want)
				}
			})
		})
	}
}

func BenchmarkCollect(b *testing.B) {
	for _, routes := range []int{100, 1000, 2000} {
		b.Run(fmt.Sprint("routes=", routes), func(b *testing.B) {
			guard := guardtest.New(b)
			reader, _ := instrument(b, guard)
			telemetrytest.ServeRoutes(b, guard, routes, 50)
			var collected metricdata.ResourceMetrics
			b.ReportAllocs()
			for b.Loop() {
				if err := reader.Collect(b.Context(), &collected); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
