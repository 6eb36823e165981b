//go:build !race

package quota_test

import (
	"net/netip"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/quota"
)

func TestAdmittingDoesNotAllocate(t *testing.T) {
	address := quota.ByAddress(netip.MustParsePrefix("10.0.0.0/8"))
	key := quota.Join(address, quota.ByHeader("X-App"))
	checks := []admit.Check{
		must(quota.NewList(quota.ListConfig{Key: address, Deny: []string{"192.0.2.0/24"}})),
		must(quota.NewBulkhead(quota.BulkheadConfig{Limit: 5, Key: key, When: address.NotIn("192.0.2.1")})),
	}
	for _, algorithm := range []quota.Algorithm{quota.TokenBucket, quota.FixedWindow, quota.SlidingWindow, quota.WeightedWindow, quota.Pacing, quota.WarmUp} {
		checks = append(checks, must(quota.New(quota.Config{Rate: quota.PerSecond(1e9), Algorithm: algorithm, Key: key})))
	}
	guard, request := guardWith(t, checks...), from("10.0.0.1:80", forwardedFor, "2001:db8::1, 10.0.0.2", "X-App", "shop")
	if allocations := testing.AllocsPerRun(1000, func() { must(guard.Acquire(t.Context(), request)).Done(nil) }); allocations > 0 {
		t.Errorf("%v allocations for each request", allocations)
	}
}

func heapMegabytes() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / 1e6
}

func TestMemoryIsBoundedUnderAMillionKeys(t *testing.T) {
	for _, algorithm := range []quota.Algorithm{quota.TokenBucket, quota.SlidingLog, quota.WarmUp} {
		config := quota.Config{Rate: quota.PerHour(3), Algorithm: algorithm, Except: map[string]quota.Rate{"special": quota.PerHour(1)}}
		if algorithm == quota.WarmUp {
			config.WarmUp = time.Hour // or on a slow machine the offender would earn more meanwhile
		}
		before, limiter := heapMegabytes(), must(quota.New(config))
		count(5, func() bool { return limiter.Allow("offender") || limiter.Allow("special") })
		for i := range 1_000_000 {
			limiter.Allow(strconv.Itoa(i))
		}
		if grown := heapMegabytes() - before; grown > 64 {
			t.Errorf("%v keeps %.0f MB", algorithm, grown)
		}
		if limiter.Allow("offender") || limiter.Allow("special") {
			t.Errorf("%v forgot an offender or an exception", algorithm)
		}
	}
}

func TestLongKeysKeepNoMemory(t *testing.T) {
	key := quota.ByHeader("X-App")
	limiter := must(quota.New(quota.Config{Rate: quota.PerHour(1), Key: key}))
	guard := guardWith(t, limiter, must(quota.New(quota.Config{Rate: quota.PerHour(1), Key: quota.Join(key, key)})))
	before := heapMegabytes()
	for i := range 20 {
		expectPassed(t, guard, from("", "X-App", strings.Repeat("x", 1<<20)+strconv.Itoa(i)), 2, 1)
	}
	if grown := heapMegabytes() - before; grown > 0.5 {
		t.Errorf("%.1f MB are kept", grown)
	}
	runtime.KeepAlive(guard)
}
