package main

import (
	"context"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/headroom/headroom/internal/load"
)

const (
	demoConnections = 8
	demoQuery       = 40 * time.Millisecond
	demoCapacity    = int(demoConnections * time.Second / demoQuery)
	demoTarget      = 5 * demoQuery
	demoTimeout     = time.Second
)

// newDemoService returns a service whose bottleneck is a database's pool of connections.
func newDemoService() http.Handler {
	connections := make(chan struct{}, demoConnections)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /orders/{id}", func(w http.ResponseWriter, r *http.Request) {
		select {
		case connections <- struct{}{}:
			time.Sleep(demoQuery/2 + rand.N(demoQuery))
			<-connections
		case <-r.Context().Done():
			w.WriteHeader(http.StatusGatewayTimeout)
		}
	})
	return mux
}

// demoCycle is calm at half the capacity, an overload at three times it, and calm again, in whole seconds.
type demoCycle struct{ calm, overload time.Duration }

func (c demoCycle) length() time.Duration { return 2*c.calm + c.overload }

// arrivals is the same for every caller.
func (c demoCycle) arrivals(yield func(load.Arrival) bool) {
	random := rand.New(rand.NewPCG(1, 2))
	edges := []time.Duration{0, c.calm, c.calm + c.overload, c.length()}
	for i, multiple := range []float64{0.5, 3, 0.5} {
		for arrival := range load.Poisson(random, multiple*float64(demoCapacity), edges[i], edges[i+1]) {
			if !yield(arrival) {
				return
			}
		}
	}
}

// demoTally counts the requests that were due in some time.
type demoTally struct {
	offered, onTime, refused int
	// waited sums the latencies of those not refused.
	waited time.Duration
}

// demoSide is one copy of the service, and the load on it.
type demoSide struct {
	sender *load.HTTP
	stop   func()

	mu      sync.Mutex
	seconds []demoTally
}

func startDemoSide(service http.Handler) (*demoSide, error) {
	url, stopServer, err := serveOnLoopback(0, service)
	if err != nil {
		return nil, err
	}
	var sender *load.HTTP
	request, err := http.NewRequest(http.MethodGet, url+"orders/7", nil)
	if err == nil {
		sender, err = load.NewHTTP(nil, request)
	}
	if err != nil {
		stopServer()
		return nil, err
	}
	return &demoSide{sender: sender, stop: func() { sender.Close(); stopServer() }}, nil
}

func (s *demoSide) load(ctx context.Context, start time.Time, cycle demoCycle) {
	s.mu.Lock()
	for arrival := range cycle.arrivals {
		s.seconds[arrival.Due/time.Second].offered++
	}
	s.mu.Unlock()
	load.Run(ctx, load.Plan{Start: start, Arrivals: cycle.arrivals, Timeout: demoTimeout}, s.sender, func(result load.Result) {
		s.mu.Lock()
		defer s.mu.Unlock()
		tally := &s.seconds[result.Due/time.Second]
		if result.Outcome == load.Refused {
			tally.refused++
			return
		}
		if tally.waited += result.Latency; result.OnTime(demoTarget) {
			tally.onTime++
		}
	})
}

// tally sums the seconds in [from, to).
func (s *demoSide) tally(from, to int) (sum demoTally) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.seconds[from:to] {
		sum = demoTally{sum.offered + t.offered, sum.onTime + t.onTime, sum.refused + t.refused, sum.waited + t.waited}
	}
	return sum
}
