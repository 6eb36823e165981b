// Package telemetrytest holds the traffic and snapshots that the exporters' tests and benchmarks share.
package telemetrytest

import (
	"fmt"
	"testing"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
)

// Serve runs one request that succeeds if it is admitted.
func Serve(tb testing.TB, guard *headroom.Guard, request headroom.Request) {
	permit, _ := guard.Acquire(tb.Context(), request)
	permit.Done(nil)
}

// ServeRoutes runs so many requests on each of so many routes.
func ServeRoutes(tb testing.TB, guard *headroom.Guard, routes, each int) {
	for i := range routes {
		request := headroom.Request{Route: fmt.Sprintf("GET /api/v1/things%d/{id}", i)}
		for range each {
			Serve(tb, guard, request)
		}
	}
}

// Source is an admit.Source in the form of a function.
type Source func(*admit.Snapshot)

// Report calls s.
func (s Source) Report(snapshot *admit.Snapshot) { s(snapshot) }

// Everything overwrites a snapshot with one in which every metric has a series
// and no two figures are alike, so that a metric which reads the wrong field shows.
func Everything(s *admit.Snapshot) {
	const ms = time.Millisecond
	known := admit.Known
	*s = admit.Snapshot{
		Time: s.Time, Guard: s.Guard, Mode: admit.Shadow, InFlight: 30,
		System: admit.Signals{
			CPU: known(0.91), OwnCPU: known(0.82), Throttled: known(0.13), Memory: known(0.44), Load: known(2.5), Backlog: known(3.5),
		},
		Saturation: admit.Saturation{Local: 0.8, Downstream: 3},
		Groups: []admit.GroupState{{
			Name: "a", Limit: 12.5, InFlight: 11, Waiting: 6, Routes: 2, Latency: 60 * ms, Baseline: 10 * ms,
			Throughput: 200, Saturation: 2.9, Workers: true, RefusingSince: time.Unix(1000, 0),
		}},
		Routes: []admit.RouteState{{
			Name: "GET /orders", Group: "a", InFlight: 9, Success: 101, Overloaded: 102, Ignored: 103, Refused: 104, Cancelled: 105,
			ShadowRefused: 106, Waited: 107, WaitTime: 1500 * ms, Latency: 70 * ms, Baseline: 20 * ms,
		}},
		Tenants:      []admit.TenantState{{Name: "acme", Share: 0.7, RefusedShare: 0.6}, {Name: "light", Share: 0.001}},
		Refusals:     []admit.RefusalCount{{Reason: admit.ReasonOverload, Count: 201}, {Reason: "mine", Priority: admit.Critical, Shadow: true, Count: 202}},
		LimitChanges: []admit.ReasonCount{{Reason: "probe", Count: 203}},
		Events:       []admit.Event{{Sequence: 204}},
		Rules: admit.RulesState{
			Version: "abc", LoadedAt: time.Unix(2000, 0), Error: "line 7", Loads: 301, Rejections: 302,
			Limits: []admit.LimitState{{
				Name: "per-ip", Shadow: true, Passed: 303, Refused: 304, Keys: []admit.KeyState{{Key: "192.0.2.1", Passed: 305, Refused: 306}},
			}},
			Stores: []admit.StoreState{{Name: "redis", DownSince: time.Unix(3000, 0), Calls: 307, Failures: 308}},
		},
		Outgoing: admit.OutgoingState{
			Dependencies: []admit.DependencyState{{
				Name: "stock", Limit: 8, InFlight: 7, Success: 401, Failed: 402, PushedBack: 403, Refused: 404, Cancelled: 405,
				ShadowRefused: 406, Retries: 407, Latency: 30 * ms, Throttle: 0.25,
			}},
			Breakers: []admit.BreakerState{{Name: "stock", State: "half_open", Since: time.Unix(4000, 0), Trips: 408, Refused: 409, Shadow: true}},
		},
		Degradation: admit.DegradationState{
			InUse: true, Level: 2, Pinned: true, Load: 0.93,
			Features:  []admit.FeatureState{{Name: "coupons", OffAt: 3, On: true}, {Name: "sms", Overridden: true}},
			Fallbacks: []admit.FallbackState{{Name: "prices", Cached: 501, Static: 502}},
		},
	}
}
