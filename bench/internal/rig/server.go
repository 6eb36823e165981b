package rig

import (
	"net"
	"net/http"
	"time"

	"google.golang.org/grpc"

	"github.com/headroom/headroom/bench/internal/child"
	"github.com/headroom/headroom/bench/internal/limiter"
	"github.com/headroom/headroom/bench/internal/scenario"
	"github.com/headroom/headroom/bench/internal/work"
)

// Loopback is the address of a free local port.
const Loopback = "127.0.0.1:0"

// serverConfig is the first thing that a server process is told.
type serverConfig struct {
	Scenario scenario.Scenario
	Limiter  string
	Setting  limiter.Setting
	Seed     uint64
	CPU      work.CPU
	// Echo is the address for round trips.
	Echo string
}

// Serve is the server process. It reads its configuration and answers with its
// address, reads the run's start, and answers one last message with its Trace.
func Serve(parent child.Link) error {
	var config serverConfig
	if err := parent.Decode(&config); err != nil {
		return err
	}
	service := newService(config)
	limiters, err := newLimiters(config)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", Loopback)
	if err != nil {
		return err
	}
	go listen(listener, service, limiters)
	if err := parent.Encode(listener.Addr().String()); err != nil {
		return err
	}

	var start time.Time
	if err := parent.Decode(&start); err != nil {
		return err
	}
	service.start.Store(start.UnixNano())
	go service.followPhases()
	stop, trace := make(chan struct{}), make(chan Trace)
	go func() { trace <- watch(start, limiters, stop) }()
	if err := parent.Decode(&struct{}{}); err != nil {
		return err
	}
	close(stop)
	return parent.Encode(<-trace)
}

func newLimiters(config serverConfig) ([]limiter.Limiter, error) {
	setting := config.Setting
	for _, class := range config.Scenario.Phases[0].Classes {
		setting.Tenants = setting.Tenants || class.Tenant != ""
		setting.Priorities = setting.Priorities || class.Critical
	}
	limiters := make([]limiter.Limiter, max(config.Scenario.Guards, 1))
	for i := range limiters {
		var err error
		if limiters[i], err = limiter.New(config.Limiter, setting); err != nil {
			return nil, err
		}
	}
	return limiters, nil
}

// listen serves until the process is killed. A failure shows as failed requests.
func listen(listener net.Listener, service *service, limiters []limiter.Limiter) {
	if service.Scenario.GRPC {
		server := grpc.NewServer(limiters[0].GRPC()...)
		server.RegisterService(service.description(), nil)
		_ = server.Serve(listener)
		return
	}
	mux := service.mux()
	handlers := make([]http.Handler, len(limiters))
	for i, guard := range limiters {
		handlers[i] = guard.HTTP(mux)
	}
	_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handlers[service.dice.Pick(len(handlers))].ServeHTTP(w, r)
	}))
}
