// Package load sends requests on a schedule that does not wait for replies, as
// independent users do. Latency counts from the moment a request was due, so a
// queue in a socket buffer, or in the generator itself, cannot hide.
//
// It often shares its cores with the service it measures, so it spends as
// little as it can on a request: one goroutine keeps the schedule and writes
// ready-made bytes, and no request gets a goroutine or a context of its own.
package load

import (
	"context"
	"iter"
	"math/rand/v2"
	"sync"
	"time"
)

// Arrival is one request in a schedule.
type Arrival struct {
	// Due is the time since the start at which to send it.
	Due time.Duration
	// Kind is its index among the sender's requests.
	Kind int
}

// Outcome is how a request ended.
type Outcome uint8

// The outcomes.
const (
	Succeeded Outcome = iota
	Refused           // the service said that it is overloaded or that a limit is reached
	Failed            // any other bad status, or a broken connection
	TimedOut          // the generator hung up
	Unsent            // the generator ran out of sockets or ports
)

// Result is one finished request.
type Result struct {
	Arrival
	// Lag is how long after Due the generator got to the request.
	Lag time.Duration
	// Latency is the time from Due to the end of the reply.
	Latency time.Duration
	Outcome Outcome
	// Status is the HTTP status, or 0 if none came. Err then says why.
	Status int
	Err    error
}

// OnTime reports whether the request succeeded within target.
func (r Result) OnTime(target time.Duration) bool {
	return r.Outcome == Succeeded && r.Latency <= target
}

// Sender starts calls. Send must not block, and must see that each call is
// finished exactly once, by about its deadline.
type Sender interface {
	Send(call Call)
}

// Call is one request in flight.
type Call struct {
	Arrival
	lag time.Duration
	run *run
}

// Deadline is when the sender must hang up.
func (c Call) Deadline() time.Time { return c.run.Start.Add(c.Due + c.run.Timeout) }

// Finish records how the call ended.
func (c Call) Finish(outcome Outcome, status int, err error) {
	latency := time.Since(c.run.Start) - c.Due
	defer c.run.pending.Done()
	c.run.recording.Lock()
	defer c.run.recording.Unlock()
	c.run.record(Result{c.Arrival, c.lag, latency, outcome, status, err})
}

// Plan is what to send and when.
type Plan struct {
	Start time.Time
	// Arrivals come in the order of their Due.
	Arrivals iter.Seq[Arrival]
	// Timeout is how long after a request was due the generator hangs up.
	Timeout time.Duration
}

type run struct {
	Plan
	pending   sync.WaitGroup
	recording sync.Mutex
	record    func(Result)
}

// tick is the shortest sleep. Above a thousand requests a second, one wake-up
// then serves several arrivals.
const tick = time.Millisecond

// Run sends the plan's arrivals until they or ctx end, and returns once every
// call is finished. It calls record with each result, one at a time.
func Run(ctx context.Context, plan Plan, sender Sender, record func(Result)) {
	r := &run{Plan: plan, record: record}
	defer r.pending.Wait()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for arrival := range plan.Arrivals {
		if early := arrival.Due - time.Since(plan.Start); early > 0 {
			timer.Reset(max(early, tick))
			select {
			case <-timer.C:
			case <-ctx.Done():
			}
		}
		if ctx.Err() != nil {
			return
		}
		r.pending.Add(1)
		sender.Send(Call{arrival, time.Since(plan.Start) - arrival.Due, r})
	}
}

// Poisson returns independent arrivals of kind 0 at a mean rate a second, due in [from, to).
func Poisson(random *rand.Rand, rate float64, from, to time.Duration) iter.Seq[Arrival] {
	return func(yield func(Arrival) bool) {
		for at := from.Seconds(); ; {
			at += random.ExpFloat64() / rate
			if at >= to.Seconds() || !yield(Arrival{Due: time.Duration(at * float64(time.Second))}) {
				return
			}
		}
	}
}

// Quantile returns the value below which the share q of a sorted list lies, or 0 if it is empty.
func Quantile(sorted []time.Duration, q float64) time.Duration {
	if len(sorted) == 0 {
		return 0
	}
	return sorted[min(int(q*float64(len(sorted))), len(sorted)-1)]
}
