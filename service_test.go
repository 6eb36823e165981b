package headroom_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/internal/guardtest"
)

const ms = time.Millisecond

// service is a real guard on virtual time, with a goroutine for each request.
type service struct {
	*headroom.Guard
	t *testing.T
	// do is how flows meet the guard.
	do       func(context.Context, headroom.Request, func(context.Context) error) error
	flows    uint64
	requests sync.WaitGroup
}

// simulate runs a test on virtual time. The guard reads no system signal, because those are real.
func simulate(t *testing.T, test func(*testing.T, *service), options ...headroom.Option) {
	t.Parallel()
	simulateAlone(t, test, options...)
}

// simulateAlone is for a test that measures the whole process.
func simulateAlone(t *testing.T, test func(*testing.T, *service), options ...headroom.Option) {
	synctest.Test(t, func(t *testing.T) {
		guard := guardtest.New(t, append(slices.Clip(options), headroom.WithoutSystem())...)
		s := &service{Guard: guard, t: t, do: guard.Do}
		defer s.requests.Wait()
		test(t, s)
	})
}

func (s *service) needRepeatableOrder() {
	if raceDetector {
		s.t.Skip("the race detector shuffles goroutines, so a seeded load would not repeat")
	}
}

// work is a handler. size is log-normal with a mean of 1.
type work func(ctx context.Context, size float64) error

func sleep(ctx context.Context, duration time.Duration) error {
	timer := time.NewTimer(duration)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// waits is work with no bottleneck.
func waits(mean time.Duration) work {
	return func(ctx context.Context, size float64) error { return sleep(ctx, time.Duration(size*float64(mean))) }
}

// fails is work that ends in an error of its own.
func fails(after time.Duration) work {
	return func(context.Context, float64) error {
		time.Sleep(after)
		return errFailed
	}
}

func hangs(ctx context.Context, _ float64) error {
	<-ctx.Done()
	return ctx.Err()
}

var errFailed = errors.New("failed")

// pool is a first-in, first-out semaphore, like a database's connections.
type pool chan struct{}

func (p pool) holds(mean time.Duration) work {
	return func(ctx context.Context, size float64) error {
		select {
		case p <- struct{}{}:
			defer func() { <-p }()
			return waits(mean)(ctx, size)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// flow is Poisson arrivals that do not wait for replies.
type flow struct {
	headroom.Request
	rate float64
	work work
	// timeout is when a caller hangs up. Default: 1 s.
	timeout time.Duration
	// sigma is the spread of the work's size. Default: 0.3.
	sigma float64
}

func on(route string, rate float64, work work) flow {
	return flow{Request: headroom.Request{Route: route}, rate: rate, work: work}
}

func (f flow) at(rate float64) flow { f.rate = rate; return f }

func (f flow) within(timeout time.Duration) flow { f.timeout = timeout; return f }

// play offers the flows for a time. Their last requests are still running when it returns.
func (s *service) play(duration time.Duration, flows ...flow) []*tally {
	s.needRepeatableOrder()
	tallies := make([]*tally, len(flows))
	for i, f := range flows {
		tallies[i] = s.start(duration, f)
	}
	time.Sleep(duration)
	return tallies
}

func (s *service) start(duration time.Duration, f flow) *tally {
	if f.timeout == 0 {
		f.timeout = time.Second
	}
	if f.sigma == 0 {
		f.sigma = 0.3
	}
	s.flows++
	result, random, end := &tally{duration: duration}, rand.New(rand.NewPCG(1, s.flows)), time.Now().Add(duration)
	result.running.Go(func() {
		for {
			gap := time.Duration(random.ExpFloat64() / f.rate * float64(time.Second))
			if gap >= time.Until(end) {
				return
			}
			time.Sleep(gap)
			size := math.Exp(f.sigma*random.NormFloat64() - f.sigma*f.sigma/2)
			result.running.Go(func() {
				ctx, cancel := context.WithTimeout(context.Background(), f.timeout)
				defer cancel()
				start := time.Now()
				err := s.do(ctx, f.Request, func(ctx context.Context) error { return f.work(ctx, size) })
				result.add(time.Since(start), err)
			})
		}
	})
	s.requests.Go(result.running.Wait)
	return result
}

// tally is what the callers of one flow saw. Reading it waits for their last request.
type tally struct {
	duration time.Duration
	running  sync.WaitGroup

	mu               sync.Mutex
	offered, refused int
	latencies        []time.Duration // of successes
}

func (t *tally) add(latency time.Duration, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.offered++
	if err == nil {
		t.latencies = append(t.latencies, latency)
	} else if errors.Is(err, headroom.ErrRefused) {
		t.refused++
	}
}

func (t *tally) sorted() []time.Duration {
	t.running.Wait()
	slices.Sort(t.latencies)
	return t.latencies
}

func (t *tally) onTime(target time.Duration) float64 {
	count, _ := slices.BinarySearch(t.sorted(), target+1)
	return float64(count)
}

// goodput is the successes a second that took target at most.
func (t *tally) goodput(target time.Duration) float64 { return t.onTime(target) / t.duration.Seconds() }

func (t *tally) onTimeShare(target time.Duration) float64 {
	count := t.onTime(target)
	return count / float64(t.offered)
}

func (t *tally) refusedShare() float64 {
	t.running.Wait()
	return float64(t.refused) / float64(t.offered)
}

func (t *tally) quantile(q float64) time.Duration {
	latencies := t.sorted()
	if len(latencies) == 0 {
		return math.MaxInt64
	}
	return latencies[int(q*float64(len(latencies)-1))]
}

// overload leaves a route refusing, at three times the 200 requests a second
// that its pool of four can do. It returns the flow, to go on with.
func (s *service) overload(route string) flow {
	f := on(route, 600, make(pool, 4).holds(20*ms))
	s.play(2*time.Second, f.at(100))
	s.play(2*time.Second, f)
	return f
}

// hold takes a permit that must be granted.
func (s *service) hold(request headroom.Request) headroom.Permit {
	s.t.Helper()
	permit, err := s.Acquire(s.t.Context(), request)
	if err != nil {
		s.t.Fatalf("Acquire: %v", err)
	}
	return permit
}

type entrance func(context.Context, headroom.Request) (headroom.Permit, error)

// caller is a request on a goroutine of its own. It keeps its permit.
type caller struct {
	decided chan struct{}
	permit  headroom.Permit
	err     error
}

// call returns once the request is decided or waiting.
func call(ctx context.Context, enter entrance, request headroom.Request) *caller {
	c := &caller{decided: make(chan struct{})}
	go func() {
		defer close(c.decided)
		c.permit, c.err = enter(ctx, request)
	}()
	synctest.Wait()
	return c
}

// state is "waiting", "admitted", a refusal's reason or an error's text.
func (c *caller) state() string {
	synctest.Wait()
	select {
	case <-c.decided:
		return describe(c.err)
	default:
		return "waiting"
	}
}

func describe(err error) string {
	if refusal, ok := errors.AsType[*headroom.Refusal](err); ok {
		return string(refusal.Reason)
	} else if err != nil {
		return err.Error()
	}
	return "admitted"
}

// try returns what becomes of a request, whose permit it finishes.
func (s *service) try(request headroom.Request) string {
	permit, err := s.Acquire(s.t.Context(), request)
	permit.Finish(headroom.OutcomeIgnored)
	return describe(err)
}

// expectFree checks that nothing is in flight and that exactly limit requests fit.
func (s *service) expectFree(limit int) {
	s.t.Helper()
	equal(s.t, "in flight", s.Snapshot().InFlight, 0)
	for range limit {
		defer s.hold(headroom.Request{}).Finish(headroom.OutcomeIgnored)
	}
	equal(s.t, "a request over the limit", s.try(headroom.Request{}), "overload")
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

type number interface {
	~int | ~int64 | ~uint64 | ~float64
}

func atLeast[T number](t *testing.T, what string, got, least T) {
	t.Helper()
	expect(t, got >= least, fmt.Sprintf("%s: got %v, want %v or more", what, got, least))
}

func atMost[T number](t *testing.T, what string, got, most T) {
	t.Helper()
	expect(t, got <= most, fmt.Sprintf("%s: got %v, want %v or less", what, got, most))
}

func between[T number](t *testing.T, what string, got, least, most T) {
	t.Helper()
	expect(t, got >= least && got <= most, fmt.Sprintf("%s: got %v, want %v to %v", what, got, least, most))
}

// expect logs a figure that passes too, so that go test -v shows the margins.
func expect(t *testing.T, holds bool, figure string) {
	t.Helper()
	if holds {
		t.Log("ok:", figure)
	} else {
		t.Error(figure)
	}
}

// panicOf returns what action panics with, or nil.
func panicOf(action func()) (value any) {
	defer func() { value = recover() }()
	action()
	return nil
}
