package main

import (
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	"github.com/headroom/headroom/bench/internal/limiter"
	"github.com/headroom/headroom/internal/load"
)

// patience is how long a first caller waits.
const patience = time.Second

// site is the services of one case under one stack.
type site struct {
	stack   stack
	servers []*httptest.Server
}

// service is a running server.
type service struct {
	url string
	// arrivals counts its requests, admitted or not.
	arrivals atomic.Int64
}

func (s *site) serve(handler http.Handler) *service {
	guarded, made := must(limiter.New(s.stack.limiter, limiter.Setting{})).HTTP(handler), new(service)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		made.arrivals.Add(1)
		guarded.ServeHTTP(w, r)
	}))
	s.servers, made.url = append(s.servers, server), server.URL
	return made
}

func (s *site) close() {
	for _, server := range s.servers {
		server.CloseClientConnections()
		server.Close()
	}
}

// caller makes one call and returns the reply, whose body is already closed.
type caller func(context.Context) (*http.Response, error)

func (s *site) caller(url string, attempts int) caller {
	transport := s.stack.transport(&http.Transport{MaxIdleConnsPerHost: 1000}, attempts)
	return func(ctx context.Context) (*http.Response, error) {
		response, err := transport.RoundTrip(must(http.NewRequestWithContext(ctx, http.MethodGet, url, nil)))
		if err == nil {
			_, _ = io.Copy(io.Discard, response.Body)
			_ = response.Body.Close()
		}
		return response, err
	}
}

// Send implements load.Sender.
func (c caller) Send(call load.Call) {
	go func() {
		ctx, cancel := context.WithDeadline(context.Background(), call.Deadline())
		defer cancel()
		if response, err := c(ctx); err != nil {
			call.Finish(load.Failed, 0, err)
		} else if response.StatusCode/100 == 2 {
			call.Finish(load.Succeeded, response.StatusCode, nil)
		} else {
			call.Finish(load.Failed, response.StatusCode, nil)
		}
	}()
}

// offer makes calls at random moments, the same for every stack.
func (c caller) offer(rate float64, duration time.Duration) (results []load.Result) {
	arrivals := load.Poisson(rand.New(rand.NewPCG(1, uint64(rate))), rate, 0, duration)
	load.Run(context.Background(), load.Plan{Start: time.Now(), Arrivals: arrivals, Timeout: patience}, c,
		func(result load.Result) { results = append(results, result) })
	return results
}

func countOnTime(results []load.Result, target time.Duration) (count float64) {
	for _, result := range results {
		if result.OnTime(target) {
			count++
		}
	}
	return count
}
