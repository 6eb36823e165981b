package soak

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9/logging"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/bench/internal/work"
	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/console"
	"github.com/headroom/headroom/degrade"
	"github.com/headroom/headroom/internal/redistest"
	"github.com/headroom/headroom/quota/redisquota"
	"github.com/headroom/headroom/rules"
	"github.com/headroom/headroom/telemetry"
	headroomotel "github.com/headroom/headroom/telemetry/otel"
	headroomprom "github.com/headroom/headroom/telemetry/prometheus"
)

// The database serves 200 queries a second.
const (
	connections = 4
	queryTime   = 20 * time.Millisecond
)

// service is one guard with all that can be attached to it.
type service struct {
	guard    *headroom.Guard
	calls    *client.Client
	ledger   ledger
	database *work.Pool
	dice     *work.Dice

	redis     *redistest.Server
	rulesFile string
	edits     int

	registry *prometheus.Registry
	meters   *sdkmetric.ManualReader
	console  *console.Console
}

func newService(t *testing.T) *service {
	guard, err := headroom.New()
	must(t, err)
	t.Cleanup(guard.Close)
	s := &service{guard: guard, calls: client.New(guard), database: work.NewPool(connections), dice: work.NewDice(1)}
	levels := degrade.New(guard)
	t.Cleanup(levels.Close)

	logging.Disable()
	s.redis = redistest.Start(t)
	store, err := redisquota.Open(s.redis.URL, redisquota.WithGuard(guard))
	must(t, err)
	t.Cleanup(store.Close)

	s.rulesFile = filepath.Join(t.TempDir(), "rules.yaml")
	s.editRules(t)
	live, err := rules.Watch(t.Context(), guard, rules.FromFile(s.rulesFile), rules.WithStore(store), rules.WithClient(s.calls), rules.WithLevels(levels))
	must(t, err)
	t.Cleanup(live.Close)

	s.registry, s.meters = prometheus.NewRegistry(), sdkmetric.NewManualReader()
	s.registry.MustRegister(headroomprom.NewCollector(guard))
	stop, err := headroomotel.Instrument(guard, headroomotel.WithMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(s.meters))))
	must(t, err)
	t.Cleanup(stop)
	t.Cleanup(telemetry.Log(guard, slog.New(slog.NewTextHandler(io.Discard, nil))))
	s.console, err = console.New(guard, console.WithRules(live), console.WithSwitches(levels))
	must(t, err)
	t.Cleanup(s.console.Close)
	return s
}

func (s *service) query(ctx context.Context) error {
	return s.database.Hold(ctx, s.dice.LogNormal(queryTime, 0.3))
}

// scrape reads every output, and returns the sum of headroom_requests_total.
func (s *service) scrape(t *testing.T) (requests uint64) {
	must(t, s.meters.Collect(t.Context(), new(metricdata.ResourceMetrics)))
	page := httptest.NewRecorder()
	if s.console.ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/?state", nil)); page.Code != http.StatusOK {
		t.Errorf("the console answered %d", page.Code)
	}
	families, err := s.registry.Gather()
	must(t, err)
	for _, family := range families {
		if family.GetName() == "headroom_requests_total" {
			for _, series := range family.GetMetric() {
				requests += uint64(series.GetCounter().GetValue())
			}
		}
	}
	return requests
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
