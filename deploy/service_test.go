package deploy_test

import (
	"context"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/degrade"
	"github.com/headroom/headroom/internal/guardtest"
	"github.com/headroom/headroom/internal/load"
	"github.com/headroom/headroom/internal/redistest"
	"github.com/headroom/headroom/internal/telemetrytest"
	headroomhttp "github.com/headroom/headroom/middleware/http"
	"github.com/headroom/headroom/quota/redisquota"
	"github.com/headroom/headroom/rules"
)

const shopRules = `
version: 1
tenants: {key: "query:tenant"}
limits:
  - {name: per-tenant, key: tenant, rate: 10/s, shadow: true}
  - {name: partner, rate: 100000/s, shared: true}
degradation:
  features: [{name: coupons, off_at: 1}]
`

// shop is a service that uses every part of Headroom. Its pool serves 100 orders a second.
type shop struct {
	guard  *headroom.Guard
	rules  *rules.Live
	server *httptest.Server
	// answered and refused are counted by the client.
	answered, refused atomic.Int64
}

func startShop(t *testing.T) *shop {
	guard := guardtest.New(t)
	store := must(redisquota.Open(redistest.Start(t).URL, redisquota.WithGuard(guard)))
	t.Cleanup(store.Close)
	levels, calls := degrade.New(guard), client.New(guard)
	t.Cleanup(levels.Close)
	live := must(rules.Watch(t.Context(), guard, rules.FromText(shopRules), rules.WithStore(store), rules.WithLevels(levels)))
	t.Cleanup(live.Close)
	guard.AddSource(telemetrytest.Source(func(s *admit.Snapshot) {
		s.Outgoing.AddBreaker(admit.BreakerState{Name: "trial", State: "closed", Shadow: true})
	}))
	prices := must(degrade.NewFallback(guard, degrade.FallbackSettings[int]{Name: "prices", CacheSize: 1}))

	pool := make(chan struct{}, 2)
	query := func(context.Context) error { time.Sleep(20 * time.Millisecond); return nil }
	mux := http.NewServeMux()
	mux.HandleFunc("GET /orders", func(_ http.ResponseWriter, r *http.Request) {
		pool <- struct{}{}
		query(r.Context())
		<-pool
		prices.Do(r.Context(), degrade.Public("all"), func(ctx context.Context) (int, error) {
			return 1, calls.Do(ctx, client.Call{Dependency: "stock"}, func(context.Context) error { return nil })
		})
	})
	server := httptest.NewServer(headroomhttp.Middleware(guard)(mux))
	t.Cleanup(server.Close)

	var worker sync.WaitGroup
	worker.Go(func() {
		for t.Context().Err() == nil {
			permit, _ := guard.Wait(t.Context(), headroom.Request{Route: "mail"})
			permit.Done(query(t.Context()))
		}
	})
	t.Cleanup(worker.Wait)
	return &shop{guard: guard, rules: live, server: server}
}

// offer sends orders at random times, whether or not earlier ones are answered, until stop is called.
func (s *shop) offer(t *testing.T, perSecond float64) (stop func()) {
	sender := must(load.NewHTTP(nil, must(http.NewRequest("GET", s.server.URL+"/orders?tenant=acme", nil))))
	plan := load.Plan{Start: time.Now(), Arrivals: load.Poisson(rand.New(rand.NewPCG(1, 2)), perSecond, 0, time.Hour), Timeout: time.Minute}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		defer sender.Close()
		load.Run(ctx, plan, sender, func(result load.Result) {
			switch result.Outcome {
			case load.Succeeded:
				s.answered.Add(1)
			case load.Refused:
				s.refused.Add(1)
			default:
				t.Errorf("an order ended as %+v", result)
			}
		})
	})
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}
