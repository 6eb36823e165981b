// Package rig runs one scenario against one limiter on real sockets: the server
// in a child process, the load generator in this one.
package rig

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/bench/internal/limiter"
	"github.com/headroom/headroom/bench/internal/scenario"
	"github.com/headroom/headroom/bench/internal/work"
	"github.com/headroom/headroom/internal/load"
)

// Rig holds what all runs on one machine share.
type Rig struct {
	CPU work.CPU
	// Headroom is the path of the headroom command, for the limiter Proxy and for CheckCapacity.
	Headroom string
}

// Run is the record of one run.
type Run struct {
	Scenario, Limiter string
	Seed              uint64
	Started           time.Time
	Calm, Scored      time.Duration
	// CPUCapacity is in requests a second, or 0 if the scenario is not CPU-bound.
	CPUCapacity float64
	// CPU is known only for a scenario that needs the machine.
	CPU CPUShares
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

// Disturbed reports whether the generator fell behind, or other programs took CPU that the scenario needs.
func (r *Run) Disturbed() bool { return r.LagP99 > 20*time.Millisecond || r.CPU.Others.Value() > 0.05 }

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
	before := stand.cpuTimes()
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
	if s.NeedsMachine() {
		run.CPU = stand.cpuTimes().since(before)
	}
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
// Too low a figure would flatter every score, so a disturbed measurement is repeated.
func (r Rig) cpuCapacity(ctx context.Context, s scenario.Scenario) (best float64, err error) {
	const attempts, undisturbed = 3, 0.93
	for range attempts {
		throughput, shares, err := r.closedLoop(ctx, s)
		if err != nil {
			return 0, err
		}
		if best = max(best, throughput); shares.Server.Value()+shares.Generator.Value() >= undisturbed {
			break
		}
	}
	return best, nil
}

func (r Rig) closedLoop(ctx context.Context, s scenario.Scenario) (float64, CPUShares, error) {
	const callers, warmUp, measured = 64, 300 * time.Millisecond, 3 * time.Second
	s.Phases = []scenario.Phase{{Length: warmUp + measured, Classes: s.Phases[0].Classes, Slots: s.Phases[0].Slots}}
	stand, err := r.setUp(ctx, s, limiter.None, 0)
	if err != nil {
		return 0, CPUShares{}, err
	}
	defer stand.tearDown()
	start, err := stand.begin()
	if err != nil {
		return 0, CPUShares{}, err
	}
	time.Sleep(time.Until(start))
	before := stand.cpuTimes()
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
		return 0, CPUShares{}, errors.Join(ctx.Err(), errors.New("the unprotected server answered nothing"))
	}
	return float64(served) / measured.Seconds(), stand.cpuTimes().since(before), nil
}
