//go:build !race

package headroom_test

import (
	"context"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/internal/guardtest"
)

const megabyte = 1 << 20

func liveBytes() int64 {
	runtime.GC()
	runtime.GC() // the second empties the pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestAcquireAndDoneAllocateNothing(t *testing.T) {
	requests := make([]headroom.Request, 100)
	for i := range requests {
		requests[i] = headroom.Request{Route: "route-" + strconv.Itoa(i), Tenant: "tenant-" + strconv.Itoa(i)}
	}
	for name, option := range map[string]headroom.Option{
		"no option":    headroom.WithName("plain"),
		"a maximum":    headroom.WithMaxLimit(10),
		"a check":      headroom.WithChecks(&ledger{}),
		"shadow mode":  headroom.WithMode(headroom.Shadow),
		"switched off": headroom.WithMode(headroom.Off),
	} {
		t.Run(name, func(t *testing.T) {
			guard, ctx := guardtest.New(t, option), t.Context()
			equal(t, "allocations in 200 requests", testing.AllocsPerRun(200, func() {
				for _, request := range requests {
					permit, _ := guard.Acquire(ctx, request)
					permit.Done(nil)
					guard.Do(ctx, request, func(context.Context) error { return errFailed })
				}
			}), 0)
		})
	}
}

func TestARefusalAllocatesNothing(t *testing.T) {
	simulateAlone(t, func(t *testing.T, s *service) {
		s.hold(headroom.Request{})
		for range 20 {
			call(t.Context(), s.Acquire, headroom.Request{Priority: headroom.Critical})
		}
		equal(t, "allocations", testing.AllocsPerRun(1000, func() {
			if _, err := s.Acquire(t.Context(), headroom.Request{}); err == nil {
				t.Error("admitted over a full cap")
			}
		}), 0)
	}, headroom.WithMaxLimit(1))
}

func TestIdleMemory(t *testing.T) {
	before := liveBytes()
	guardtest.New(t)
	atMost(t, "bytes", liveBytes()-before, 2*megabyte)
}

func TestMemoryAfterAMillionRoutes(t *testing.T) {
	before := liveBytes()
	simulateAlone(t, func(t *testing.T, s *service) {
		s.try(headroom.Request{Route: "orders"})
		for i := range 50 {
			huge := strconv.Itoa(i) + strings.Repeat("x", megabyte)
			s.try(headroom.Request{Route: huge})
			s.try(headroom.Request{Route: huge[:10]})
		}
		for i := range 1_000_000 {
			s.try(headroom.Request{Route: "/user/" + strconv.Itoa(i)})
		}
		atMost(t, "bytes", liveBytes()-before, 4*megabyte)
		var counted uint64
		routes := s.Snapshot().Routes
		for _, route := range routes {
			counted += route.Ignored
		}
		atMost(t, "routes", len(routes), 2500)
		equal(t, "requests counted", counted, 1_000_101)
		for _, route := range []string{"orders", "first seen afterwards"} {
			atLeast(t, "goodput, of 200, on "+route, s.play(2*time.Second, s.overload(route))[0].goodput(100*ms), 170)
		}
	})
}

func TestMemoryAfterAMillionTenants(t *testing.T) {
	before := liveBytes()
	simulateAlone(t, func(t *testing.T, s *service) {
		// Three callers never use a tenant twice. With the flooder's, they overfill the queue for one slot.
		var strangers, strangersRefused, flood, floodRefused atomic.Int64
		run := func(tenant func() string, refused *atomic.Int64) {
			for strangers.Load() < 1_000_000 {
				permit, err := s.Acquire(t.Context(), headroom.Request{Tenant: tenant()})
				if time.Sleep(ms); err != nil {
					refused.Add(1)
					time.Sleep(10 * ms)
				}
				permit.Done(nil)
			}
		}
		for range 3 {
			s.requests.Go(func() { run(func() string { return strconv.FormatInt(strangers.Add(1), 10) }, &strangersRefused) })
		}
		for range 4 {
			s.requests.Go(func() { run(func() string { flood.Add(1); return "flooder" }, &floodRefused) })
		}
		s.requests.Wait()
		atMost(t, "bytes", liveBytes()-before, 16*megabyte)
		equal(t, "heaviest tenant", s.Snapshot().Tenants[0].Name, "flooder")
		// The strangers alone fill the slot, so a few of them are refused too.
		atLeast(t, "refused share of the flooder", float64(floodRefused.Load())/float64(flood.Load()), 0.5)
		atMost(t, "refused share of the others", float64(strangersRefused.Load())/1e6, 0.05)
	}, headroom.WithMaxLimit(1))
}

func TestMemoryAndSlotsAfterAHundredThousandCancelledWaiters(t *testing.T) {
	before := liveBytes()
	simulateAlone(t, func(t *testing.T, s *service) {
		s.cancelAtHandOff(100_000)
		atMost(t, "bytes", liveBytes()-before, 2*megabyte)
	}, headroom.WithMaxLimit(1))
}

func TestMemoryOfTenantsCutFromLargeStrings(t *testing.T) {
	before := liveBytes()
	simulateAlone(t, func(t *testing.T, s *service) {
		for i := range 20 {
			body := strconv.Itoa(i) + strings.Repeat("x", megabyte)
			s.try(headroom.Request{Tenant: body[:10]})
		}
		atMost(t, "bytes", liveBytes()-before, 2*megabyte)
	})
}
