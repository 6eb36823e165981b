package headroomprom_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/breaker"
	"github.com/headroom/headroom/internal/guardtest"
	"github.com/headroom/headroom/internal/telemetrytest"
	headroomhttp "github.com/headroom/headroom/middleware/http"
	"github.com/headroom/headroom/telemetry/internal/metrics"
	headroomprom "github.com/headroom/headroom/telemetry/prometheus"
)

// scrape returns the lines that hold a sample.
func scrape(t *testing.T, guards ...*headroom.Guard) (samples []string) {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	for _, guard := range guards {
		registry.MustRegister(headroomprom.NewCollector(guard))
	}
	reply := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(reply, httptest.NewRequest("GET", "/metrics", nil))
	if reply.Code != http.StatusOK {
		t.Errorf("scrape: %d %s", reply.Code, reply.Body)
	}
	for line := range strings.Lines(reply.Body.String()) {
		if line[0] != '#' {
			samples = append(samples, line)
		}
	}
	return samples
}

func expect(t *testing.T, samples []string, lines ...string) {
	t.Helper()
	text := strings.Join(samples, "")
	for _, line := range lines {
		if !strings.Contains(text, line+"\n") {
			t.Errorf("no line %s", line)
		}
	}
}

func TestEveryFigureOfASnapshot(t *testing.T) {
	guard := guardtest.New(t)
	guard.AddSource(telemetrytest.Source(telemetrytest.Everything))
	var got strings.Builder
	for _, sample := range scrape(t, guard) {
		if !strings.HasSuffix(sample, " 0\n") {
			got.WriteString(sample)
		}
	}
	want, err := os.ReadFile("testdata/everything.txt")
	if err != nil {
		t.Fatal(err)
	}
	if got.String() != strings.ReplaceAll(string(want), "\r", "") {
		t.Errorf("the samples other than 0 differ from testdata/everything.txt:\n%s", &got)
	}
	for _, metric := range metrics.Table() {
		if !strings.Contains(got.String(), metric.PrometheusName()+"{") {
			t.Errorf("telemetrytest.Everything gives %s no value", metric.Name)
		}
	}
}

func TestTheGuardsModeShadowsItsBreakersButNoLoneOne(t *testing.T) {
	guard := guardtest.New(t)
	set, setErr := breaker.NewSet(breaker.Settings{Name: "stock", Scope: breaker.PerService}, nil)
	lone, loneErr := breaker.New(breaker.Settings{Name: "mail"}, nil)
	if setErr != nil || loneErr != nil {
		t.Fatal(setErr, loneErr)
	}
	guard.AddSource(set)
	guard.AddSource(lone)
	for mode, shadow := range map[headroom.Mode]bool{headroom.Enforce: false, headroom.Shadow: true, headroom.Off: true} {
		guard.SetMode(mode)
		expect(t, scrape(t, guard),
			fmt.Sprintf(`headroom_breaker_state{breaker="stock",guard="default",shadow="%t",state="closed"} 1`, shadow),
			`headroom_breaker_state{breaker="mail",guard="default",shadow="false",state="closed"} 1`,
		)
	}
}

func TestManualListsEveryMetric(t *testing.T) {
	manual, err := os.ReadFile("../../docs/telemetry.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, metric := range metrics.Table() {
		row := fmt.Sprintf("| `%s` | %s | %s |", metric.PrometheusName(), strings.Join(metric.Labels, ", "), metric.Help)
		if !strings.Contains(string(manual), row) {
			t.Errorf("docs/telemetry.md lacks the row\n%s", row)
		}
	}
}

func TestHealthyGuardStartsItsSeriesAtZero(t *testing.T) {
	guard := guardtest.New(t)
	telemetrytest.Serve(t, guard, headroom.Request{Route: "a"})
	held, _ := guard.Acquire(t.Context(), headroom.Request{Route: "a"})
	defer held.Done(nil)
	expect(t, scrape(t, guard),
		`headroom_limit{group="none",guard="default"} 0`,
		`headroom_inflight{group="none",guard="default"} 1`,
		`headroom_requests_total{guard="default",result="success",route="a"} 1`,
		`headroom_requests_total{guard="default",result="refused",route="a"} 0`,
		`headroom_refusals_total{guard="default",priority="critical",reason="overload",shadow="false"} 0`,
		`headroom_limit_changes_total{guard="default",reason="congestion"} 0`,
		`headroom_saturation{bottleneck="downstream",guard="default"} 0`,
	)
}

func TestGuardsShareARegistry(t *testing.T) {
	api, jobs := guardtest.New(t, headroom.WithName("api")), guardtest.New(t, headroom.WithName("jobs"))
	telemetrytest.Serve(t, api, headroom.Request{Route: "a"})
	_ = jobs.Do(t.Context(), headroom.Request{Route: "a"}, func(context.Context) error { return headroom.Overloaded(io.EOF) })
	expect(t, scrape(t, api, jobs),
		`headroom_requests_total{guard="api",result="success",route="a"} 1`,
		`headroom_requests_total{guard="jobs",result="success",route="a"} 0`,
		`headroom_requests_total{guard="jobs",result="overloaded",route="a"} 1`,
	)

	registry := prometheus.NewRegistry()
	registry.MustRegister(headroomprom.NewCollector(api))
	err := registry.Register(headroomprom.NewCollector(guardtest.New(t, headroom.WithName("api"))))
	if !errors.As(err, &prometheus.AlreadyRegisteredError{}) {
		t.Errorf("a second guard named api: %v, want it turned down when registered", err)
	}
}

func TestOddAndRepeatedNamesFailNoScrape(t *testing.T) {
	guard := guardtest.New(t)
	guard.AddSource(telemetrytest.Source(func(s *admit.Snapshot) {
		s.Outgoing.Breakers = []admit.BreakerState{{Name: "b\xff", State: "open", Trips: 1}, {Name: "b\xfe", State: "open", Trips: 2}}
	}))
	telemetrytest.Serve(t, guard, headroom.Request{Route: "a\"} 1\nup{b=\"\\"})
	telemetrytest.Serve(t, guard, headroom.Request{Route: "r\xff"})
	telemetrytest.Serve(t, guard, headroom.Request{Route: "r\xfe"})
	expect(t, scrape(t, guard),
		`headroom_requests_total{guard="default",result="success",route="r?"} 2`,
		"headroom_breaker_trips_total{breaker=\"b\uFFFD\",guard=\"default\"} 3",
		"headroom_breaker_state{breaker=\"b\uFFFD\",guard=\"default\",shadow=\"false\",state=\"open\"} 1",
		`headroom_route_inflight{guard="default",route="a\"} 1\nup{b=\"\\"} 0`,
	)
}

type discardedReply struct{ header http.Header }

func (d discardedReply) Header() http.Header          { return d.header }
func (discardedReply) Write(text []byte) (int, error) { return len(text), nil }
func (discardedReply) WriteHeader(int)                {}

func TestMemoryAndSeriesStayBoundedOverAMillionPaths(t *testing.T) {
	const mostSeries = 25_000
	requests := 1_000_000
	if raceDetector {
		requests = 20_000
	}
	// The worst case is a user's function that passes on whatever the client sent.
	sent := func(r *http.Request) string { return r.Method + " " + r.URL.Path }
	for name, options := range map[string][]headroomhttp.Option{
		"default names": nil,
		"raw names":     {headroomhttp.WithRoute(sent), headroomhttp.WithTenant(sent)},
	} {
		t.Run(name, func(t *testing.T) {
			guard := guardtest.New(t)
			handler := headroomhttp.Middleware(guard, options...)(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
			request, reply := httptest.NewRequest("GET", "/", nil), discardedReply{http.Header{}}
			for i := range requests {
				request.Method, request.URL.Path = "GET", fmt.Sprintf("/w%x/\xff%d", i%5000, i)
				if i%2 == 0 {
					request.Method = fmt.Sprintf("M%d", i)
				}
				handler.ServeHTTP(reply, request)
			}
			samples, counted := scrape(t, guard), 0.0
			for _, sample := range samples {
				if strings.HasPrefix(sample, "headroom_requests_total") {
					var value float64
					fmt.Sscan(sample[strings.LastIndexByte(sample, ' '):], &value)
					counted += value
				}
			}
			if len(samples) > mostSeries || int(counted) != requests {
				t.Errorf("%d series count %.0f requests, want at most %d that count %d", len(samples), counted, mostSeries, requests)
			}
			t.Logf("%d series", len(samples))
		})
	}
}

func TestScrapesRunBesideRequestsAndEachOther(t *testing.T) {
	guard := guardtest.New(t)
	registry := prometheus.NewRegistry()
	registry.MustRegister(headroomprom.NewCollector(guard))
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for routes := range 20 {
				telemetrytest.ServeRoutes(t, guard, routes, 1)
				if _, err := registry.Gather(); err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
}

// BenchmarkScrape times a whole scrape over loopback: snapshot, registry, text
// format and, as Prometheus asks for it, gzip. A route has most series when it
// is capped and has had a wait.
func BenchmarkScrape(b *testing.B) {
	capEveryRoute := telemetrytest.Source(func(s *admit.Snapshot) {
		for i := range s.Routes {
			s.Routes[i].Group, s.Routes[i].Waited, s.Routes[i].WaitTime = "group-1", 1, time.Millisecond
		}
	})
	for _, c := range []struct {
		routes int
		capped bool
	}{{100, false}, {1000, false}, {1000, true}, {2000, false}} {
		b.Run(fmt.Sprintf("routes=%d/capped=%t", c.routes, c.capped), func(b *testing.B) {
			guard := guardtest.New(b)
			telemetrytest.ServeRoutes(b, guard, c.routes, 50)
			if c.capped {
				guard.AddSource(capEveryRoute)
			}
			registry := prometheus.NewRegistry()
			registry.MustRegister(headroomprom.NewCollector(guard))
			server := httptest.NewServer(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
			defer server.Close()
			request, _ := http.NewRequest("GET", server.URL, nil)
			request.Header.Set("Accept-Encoding", "gzip")
			b.ReportAllocs()
			for b.Loop() {
				reply, err := server.Client().Do(request)
				if err != nil || reply.StatusCode != http.StatusOK {
					b.Fatal(reply, err)
				}
				io.Copy(io.Discard, reply.Body)
				reply.Body.Close()
			}
		})
	}
}
