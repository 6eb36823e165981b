package headroom_test

import (
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/adaptive"
	"github.com/headroom/headroom/admit"
)

type lawFunc func(adaptive.Sample) adaptive.Change

func (f lawFunc) Update(sample adaptive.Sample) adaptive.Change { return f(sample) }

func withLaw(law lawFunc) headroom.Option {
	return headroom.WithAlgorithm(func() adaptive.Algorithm { return law })
}

func always(limit float64) lawFunc {
	return func(adaptive.Sample) adaptive.Change { return adaptive.Change{Limit: limit, Reason: "mine"} }
}

// limitsDuring plays a flow and returns its route's cap at each tenth of a second, sorted.
func (s *service) limitsDuring(duration time.Duration, f flow) []int {
	s.start(duration, f)
	limits := make([]int, duration/(100*ms))
	for i := range limits {
		time.Sleep(100 * ms)
		limits[i] = s.Limit(f.Route)
	}
	slices.Sort(limits)
	return limits
}

func TestAUsersOwnLawGetsSamplesAndMovesTheCap(t *testing.T) {
	var last atomic.Pointer[adaptive.Sample]
	simulate(t, func(t *testing.T, s *service) {
		limits := s.limitsDuring(3*time.Second, s.overload("orders"))
		between(t, "median cap", limits[len(limits)/2], 5, 6)
		equal(t, "its reason is counted", slices.ContainsFunc(s.Snapshot().LimitChanges, func(c admit.ReasonCount) bool { return c.Reason == "mine" }), true)
		sample := last.Load()
		between(t, "Limit", sample.Limit, 5, 6)
		between(t, "InFlight", sample.InFlight, 3, 6)
		between(t, "Baseline", sample.Baseline, 15*ms, 25*ms)
		between(t, "Latency", sample.Latency, 15*ms, 50*ms)
		between(t, "Throughput", sample.Throughput, 140, 260)
		atLeast(t, "Successes", sample.Successes, 1)
		equal(t, "Drops", sample.Drops, 0)
		equal(t, "CPU with no system", sample.CPU, admit.Reading{})
	}, withLaw(func(sample adaptive.Sample) adaptive.Change {
		last.Store(&sample)
		return adaptive.Change{Limit: 5.5, Reason: "mine"}
	}))
}

func TestAWildLawStaysWithinTheBounds(t *testing.T) {
	for _, limit := range []float64{math.NaN(), math.Inf(1), math.Inf(-1), 0} {
		t.Run(fmt.Sprint(limit), func(t *testing.T) {
			simulate(t, func(t *testing.T, s *service) {
				limits := s.limitsDuring(time.Second, s.overload("orders"))
				atLeast(t, "lowest cap", limits[0], 3)
				atMost(t, "highest cap", limits[len(limits)-1], 50)
				expectFinite(t, s.Snapshot())
			}, withLaw(always(limit)), headroom.WithMinLimit(3), headroom.WithMaxLimit(50))
		})
	}
}

func TestFractionsOfACapAreKept(t *testing.T) {
	var samples []adaptive.Sample
	simulate(t, func(t *testing.T, s *service) {
		s.consume(2*time.Second, job, waits(10*ms))
		if len(samples) < 10 {
			t.Fatalf("got %d rounds, want 10 or more", len(samples))
		}
		between(t, "cap after ten steps of 0.2 from 3", samples[10].Limit, 4, 5.01)
	}, withLaw(func(sample adaptive.Sample) adaptive.Change {
		if samples = append(samples, sample); len(samples) == 1 {
			return adaptive.Change{Limit: 3}
		}
		return adaptive.Change{Limit: sample.Limit + 0.2}
	}))
}

func TestALatencyTargetMovesTheCap(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		// With 30 in flight on these 10 slots, each takes 300 ms. The law alone would allow them.
		database := make(pool, 10)
		orders := on("orders", 200, database.holds(100*ms))
		orders.sigma = 0.1
		s.play(5*time.Second, orders.at(40))
		equal(t, "cap while the target is met", s.Limit("orders"), 0)

		s.play(10*time.Second, orders)
		surge := s.play(10*time.Second, orders)[0]
		lowered := s.Limit("orders")
		atMost(t, "latency in the service", s.Snapshot().Groups[0].Latency, 200*ms)
		between(t, "cap", lowered, 5, 20)
		atLeast(t, "goodput, of 100", surge.goodput(time.Second), 90)

		orders.work = waits(100 * ms)
		s.play(15*time.Second, orders)
		equal(t, "refused share once the pool is wide", s.play(3*time.Second, orders)[0].refusedShare(), 0)
	}, withLaw(always(30)), headroom.WithLatencyTarget(200*ms))
}

func TestALatencyTargetLeavesAnIdleCapAlone(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		s.needRepeatableOrder()
		query := make(pool, 10).holds(100 * ms)
		s.consume(20*time.Second, job, query)
		limit := s.Limit("job")
		between(t, "cap", limit, 5, 20)
		for range 300 {
			permit, _ := s.Wait(t.Context(), job)
			permit.Done(query(t.Context(), 1))
		}
		between(t, "cap after 30 s with one in flight", s.Limit("job"), limit-1, 20)
	}, withLaw(always(30)), headroom.WithLatencyTarget(200*ms))
}

func TestAnUnreachableLatencyTargetStillLetsWorkThrough(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		calls := on("get", 100, waits(50*ms))
		s.play(10*time.Second, calls)
		atLeast(t, "goodput", s.play(3*time.Second, calls)[0].goodput(time.Second), 15)
		expectFinite(t, s.Snapshot())
	}, headroom.WithLatencyTarget(ms))
}

func TestALawThatPanicsLeavesTheGuardWorking(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		atLeast(t, "goodput, of 200", s.play(time.Second, s.overload("orders"))[0].goodput(time.Second), 100)
	}, withLaw(func(adaptive.Sample) adaptive.Change { panic("in a law") }))
}
