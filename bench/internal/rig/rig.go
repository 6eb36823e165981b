// Package rig runs one scenario against one limiter on real sockets: the server
// in a child process, the load generator in this one.
package rig

import (
	"context"
	"errors"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/bench/internal/child"
	"github.com/headroom/headroom/bench/internal/limiter"
	"github.com/headroom/headroom/bench/internal/scenario"
	"github.com/headroom/headroom/bench/internal/work"
	"github.com/headroom/headroom/internal/load"
)

// Rig holds what all runs on one machine share.
type Rig struct {
	CPU work.CPU
	// ProxyProgram is the path of the headroom command, for the limiter Proxy.
	ProxyProgram string
}

// Run is the record of one run.
type Run struct {
	Scenario, Limiter string
	Seed              uint64
	Started           time.Time
	Calm, Scored      time.Duration
	// CPUCapacity is in requests a second, or 0 if the scenario is not CPU-bound.
	CPUCapacity float64
	scenario.Figures
	// ShadowRefused is the share that shadow mode counted as refused.
	ShadowRefused scenario.Ratio
	// Saturation is the mean over the scored time.
	Saturation admit.Saturation
	// LongCallsCut is the share of long polls and slow uploads that were refused or broken, in the whole run.
	LongCallsCut scenario.Ratio
	Flood        Flood
	// FirstFailure is the first error of a request that failed.
	FirstFailure string `json:",omitempty"`
	Timeline     []Bucket
	Trace
}

// Run measures the CPU's capacity if the scenario needs it, and then runs the scenario.
func (r Rig) Run(ctx context.Context, s scenario.Scenario, limiterName string, seed uint64) (*Run, error) {
	run := &Run{Scenario: s.Name, Limiter: limiterName, Seed: seed, Calm: s.Calm(), Scored: s.Length() - s.Calm()}
	var err error
	if s.CPUBound() {
		if run.CPUCapacity, err = r.cpuCapacity(ctx, s); err != nil {
			return nil, err
		}
	}
	stand, err := r.setUp(ctx, s, limiterName, seed)
	if err != nil {
		return nil, err
	}
	defer stand.tearDown()
	var results []load.Result
	if run.Started, err = stand.begin(); err != nil {
		return nil, err
	}
	var beside sync.WaitGroup
	var floodErr error
	beside.Go(func() { run.LongCallsCut = makeLongCalls(ctx, s, stand.front, run.Started) })
	beside.Go(func() { run.Flood, floodErr = flood(ctx, s, stand.front, run) })
	plan := load.Plan{Start: run.Started, Arrivals: s.Arrivals(seed, run.CPUCapacity), Timeout: scenario.Timeout}
	load.Run(ctx, plan, stand, func(result load.Result) {
		if run.FirstFailure == "" && result.Err != nil && result.Outcome != load.TimedOut {
			run.FirstFailure = result.Err.Error()
		}
		result.Err = nil
		results = append(results, result)
	})
	beside.Wait()
	if err := errors.Join(ctx.Err(), floodErr, stand.server.Ask(struct{}{}, &run.Trace)); err != nil {
		return nil, err
	}
	run.Figures, run.Timeline = s.Judge(results, run.CPUCapacity), timeline(s, results)
	var shadowRefused uint64
	run.Saturation, shadowRefused = run.between(s.Calm(), s.Length())
	if limiterName == limiter.Shadow {
		run.ShadowRefused = scenario.Ratio{Part: float64(shadowRefused), Whole: run.Refused.Whole}
	}
	return run, nil
}

// cpuCapacity is the unprotected server's throughput under callers that each wait for their reply.
func (r Rig) cpuCapacity(ctx context.Context, s scenario.Scenario) (float64, error) {
	const callers, warmUp, measured = 64, 300 * time.Millisecond, 3 * time.Second
	s.Phases = []scenario.Phase{{Length: warmUp + measured, Classes: s.Phases[0].Classes}}
	stand, err := r.setUp(ctx, s, limiter.None, 0)
	if err != nil {
		return 0, err
	}
	defer stand.tearDown()
	start, err := stand.begin()
	if err != nil {
		return 0, err
	}
	busy := make(chan struct{}, callers)
	arrivals := func(yield func(load.Arrival) bool) {
		for time.Since(start) < s.Length() {
			busy <- struct{}{}
			if !yield(load.Arrival{Due: time.Since(start)}) {
				return
			}
		}
	}
	served := 0
	load.Run(ctx, load.Plan{Start: start, Arrivals: arrivals, Timeout: scenario.Timeout}, stand, func(result load.Result) {
		<-busy
		if end := result.Due + result.Latency; result.Outcome == load.Succeeded && end >= warmUp && end < s.Length() {
			served++
		}
	})
	if served == 0 {
		return 0, errors.Join(ctx.Err(), errors.New("the unprotected server answered nothing"))
	}
	return float64(served) / measured.Seconds(), nil
}

// stand is a running server and the senders that reach it.
type stand struct {
	server *child.Process
	// address is the server's own, and front the one that clients use.
	address, front string
	senders        []load.Sender
	dice           *work.Dice
	cleanUps       []func()
}

func (r Rig) setUp(ctx context.Context, s scenario.Scenario, limiterName string, seed uint64) (*stand, error) {
	st := &stand{dice: work.NewDice(seed)}
	config := serverConfig{Scenario: s, Limiter: limiterName, Seed: seed, CPU: r.CPU}
	if limiterName == Proxy {
		config.Limiter = limiter.None
	}
	err := st.startServer(ctx, config)
	if err == nil && limiterName == Proxy {
		err = st.connectThroughProxies(ctx, s, r.ProxyProgram)
	} else if err == nil {
		err = st.connect(ctx, s, st.address)
	}
	if err != nil {
		st.tearDown()
		return nil, err
	}
	return st, nil
}

func (st *stand) startServer(ctx context.Context, config serverConfig) error {
	echo, err := net.Listen("tcp", Loopback)
	if err != nil {
		return err
	}
	st.cleanUps = append(st.cleanUps, func() { _ = echo.Close() })
	go serveEcho(echo, st.dice)
	config.Echo = echo.Addr().String()
	if st.server, err = child.Start(ctx); err != nil {
		return err
	}
	st.cleanUps = append(st.cleanUps, st.server.Stop)
	return st.server.Ask(config, &st.address)
}

func (st *stand) connectThroughProxies(ctx context.Context, s scenario.Scenario, program string) error {
	for range max(s.Guards, 1) {
		proxy, address, err := startProxy(ctx, program, st.address)
		if err != nil {
			return err
		}
		st.cleanUps = append(st.cleanUps, proxy.Stop)
		if err := st.connect(ctx, s, address); err != nil {
			return err
		}
	}
	return nil
}

func (st *stand) connect(ctx context.Context, s scenario.Scenario, address string) (err error) {
	st.front = address
	var sender interface {
		load.Sender
		Close()
	}
	if s.GRPC {
		sender, err = newGRPCSender(ctx, address, s.Phases[0].Classes)
	} else {
		sender, err = newHTTPSender(address, s.Phases[0].Classes)
	}
	if err == nil {
		st.senders, st.cleanUps = append(st.senders, sender), append(st.cleanUps, sender.Close)
	}
	return err
}

func newHTTPSender(address string, classes []scenario.Class) (*load.HTTP, error) {
	requests := make([]*http.Request, len(classes))
	for i, class := range classes {
		request, err := http.NewRequest(http.MethodGet, "http://"+address+"/"+class.Route, nil)
		if err != nil {
			return nil, err
		}
		if class.Tenant != "" {
			request.Header.Set(limiter.TenantHeader, class.Tenant)
		}
		if class.Critical {
			request.Header.Set(limiter.CriticalHeader, "yes")
		}
		requests[i] = request
	}
	return load.NewHTTP(nil, requests...)
}

// begin agrees on the run's start with the server.
func (st *stand) begin() (time.Time, error) {
	start := time.Now().Add(50 * time.Millisecond)
	return start, st.server.Encode(start)
}

// Send picks one of a fleet's proxies at random.
func (st *stand) Send(call load.Call) { st.senders[st.dice.Pick(len(st.senders))].Send(call) }

func (st *stand) tearDown() {
	for _, cleanUp := range slices.Backward(st.cleanUps) {
		cleanUp()
	}
}
