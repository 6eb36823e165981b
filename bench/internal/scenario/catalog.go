package scenario

import (
	"fmt"
	"slices"
	"time"
)

const (
	ms     = time.Millisecond
	calm   = 8 * time.Second
	scored = 25 * time.Second
)

// All returns every scenario: CPU overloads, downstream overloads, healthy loads, then long calls.
func All() []Scenario {
	return slices.Concat(cpuOverloads(), downstreamOverloads(), healthyLoads(), longCalls())
}

// Named returns the scenario of that name.
func Named(name string) (Scenario, bool) {
	for _, s := range All() {
		if s.Name == name {
			return s, true
		}
	}
	return Scenario{}, false
}

func cpuOverloads() []Scenario {
	compute := only(Class{CPU: 2 * ms, Target: 50 * ms})
	return []Scenario{
		{Name: "cpu-surge", Phases: surge(0.5, 3, compute)},
		{Name: "cpu-surge-grpc", Phases: surge(0.5, 3, compute), GRPC: true},
		{Name: "cpu-cold", Phases: cold(3, compute)},
		{Name: "cpu-io-surge", Phases: surge(0.5, 3, only(Class{CPU: 2 * ms, Wait: 20 * ms, Target: 100 * ms}))},
		{Name: "cpu-rpc-surge", Phases: surge(0.5, 3, only(Class{CPU: 2 * ms, RoundTrips: 3, Target: 100 * ms}))},
	}
}

func downstreamOverloads() []Scenario {
	query := only(Class{Hold: 20 * ms, Target: 100 * ms})
	many := make([]Class, 150)
	for i := range many {
		many[i] = Class{Route: fmt.Sprint("route", i), Share: 1.0 / 150, Hold: 20 * ms, Target: 100 * ms}
	}
	tenants := []Class{
		{Route: "work", Share: 0.92, Hold: 20 * ms, Target: 100 * ms, Tenant: "noisy"},
		{Route: "work", Share: 0.04, Hold: 20 * ms, Target: 100 * ms, Tenant: "quiet-1", Quiet: true},
		{Route: "work", Share: 0.04, Hold: 20 * ms, Target: 100 * ms, Tenant: "quiet-2", Quiet: true},
	}
	return []Scenario{
		{Name: "pool-surge", Phases: surge(200, 1200, query, 8)},
		{Name: "pool-cold", Phases: cold(1200, query, 8)},
		{Name: "pool-shrink", Phases: []Phase{
			{Length: calm, Calm: true, Rate: 1000, Classes: query, Slots: []int{32}},
			{Length: 15 * time.Second, Rate: 1000, Classes: query, Slots: []int{4}},
			{Length: 10 * time.Second, Rate: 1000, Classes: query, Slots: []int{32}},
		}},
		{Name: "many-routes", Phases: surge(200, 1200, many, 8)},
		{Name: "shared-pool", Phases: surge(250, 1500, []Class{
			{Route: "short", Share: 0.5, Hold: 10 * ms, Target: 100 * ms},
			{Route: "medium", Share: 0.3, Hold: 20 * ms, Target: 100 * ms},
			{Route: "long", Share: 0.2, Hold: 60 * ms, Target: 300 * ms},
		}, 12)},
		{Name: "sick-route", Phases: surge(150, 1000, []Class{
			{Route: "healthy", Share: 0.4, Wait: 150 * ms, Target: 750 * ms},
			{Route: "sick", Share: 0.6, Hold: 20 * ms, Target: 100 * ms},
		}, 4)},
		{Name: "two-pools", Phases: surge(100, 1400, []Class{
			{Route: "fast", Share: 0.5, Hold: 10 * ms, Target: 100 * ms},
			{Route: "slow", Share: 0.5, Hold: 100 * ms, Pool: 1, Target: 500 * ms},
		}, 4, 10)},
		{Name: "fleet-pool", Phases: surge(400, 2400, query, 16), Guards: 12},
		{Name: "priority", Phases: surge(200, 1200, []Class{
			{Route: "normal", Share: 0.9, Hold: 30 * ms, Target: 150 * ms},
			{Route: "critical", Share: 0.1, Hold: 30 * ms, Target: 150 * ms, Critical: true},
		}, 12)},
		{Name: "noisy-tenant", Phases: surge(200, 2000, tenants, 8)},
		{Name: "noisy-tenant-grpc", Phases: surge(200, 2000, tenants, 8), GRPC: true},
	}
}

func healthyLoads() []Scenario {
	mix := func(slow float64) []Class {
		return []Class{
			{Route: "fast", Share: 1 - slow, Wait: 2 * ms, Sigma: 0.5, Target: 50 * ms},
			{Route: "slow", Share: slow, Wait: 200 * ms, Sigma: 0.5, Target: time.Second},
		}
	}
	slowing := func(rate float64) []Phase {
		return []Phase{
			{Length: calm, Calm: true, Rate: rate, Classes: only(Class{Wait: 10 * ms, Target: 500 * ms})},
			{Length: scored, Rate: rate, Classes: only(Class{Wait: 100 * ms, Target: 500 * ms})},
		}
	}
	busy := surge(300, 300, only(Class{Wait: 5 * ms, Target: 300 * ms}))
	busy[1].Spinners = 6
	return []Scenario{
		{Name: "wide", Phases: cold(1500, only(Class{Wait: 200 * ms, Target: time.Second}))},
		{Name: "bursts", Phases: cold(300, only(Class{Wait: 20 * ms, Target: 100 * ms})), Burst: 50},
		{Name: "mix-shift", Phases: []Phase{
			{Length: calm, Calm: true, Rate: 800, Classes: mix(0.02)},
			{Length: 12 * time.Second, Rate: 800, Classes: mix(0.4)},
			{Length: 13 * time.Second, Rate: 800, Classes: mix(0.02)},
		}},
		{Name: "slow-shift", Phases: slowing(800)},
		{Name: "fleet-slow", Phases: slowing(1200), Guards: 12},
		{Name: "busy-process", Phases: busy},
	}
}

func longCalls() []Scenario {
	polled := surge(200, 1200, only(Class{Hold: 20 * ms, Target: 100 * ms}), 8)
	polled[0].Length = 35 * time.Second // Every poll has begun, and the first have ended.
	flooded := surge(0.1, 0.1, only(Class{CPU: 2 * ms, Target: 50 * ms}))
	flooded[0].StreamRate, flooded[1].StreamRate = 0.3, 3
	return []Scenario{
		{Name: "long-polls", Phases: polled, Polls: 2000, Uploads: 50},
		{Name: "stream-flood", Phases: flooded, GRPC: true, Streams: 10},
	}
}

func only(class Class) []Class {
	class.Route, class.Share = "work", 1
	return []Class{class}
}

func surge(before, after float64, classes []Class, slots ...int) []Phase {
	return []Phase{
		{Length: calm, Calm: true, Rate: before, Classes: classes, Slots: slots},
		{Length: scored, Rate: after, Classes: classes, Slots: slots},
	}
}

func cold(rate float64, classes []Class, slots ...int) []Phase {
	return []Phase{{Length: calm + scored, Rate: rate, Classes: classes, Slots: slots}}
}
