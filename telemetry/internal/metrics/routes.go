package metrics

import (
	"slices"

	"github.com/headroom/headroom/admit"
)

// routeMetrics are most of a scrape. They skip the checks of add, as the gate
// gives each route a distinct and valid name.
func routeMetrics() []Metric {
	type route = admit.RouteState
	routes := func(s *admit.Snapshot) []route { return s.Routes }
	byRoute := []string{"route"}
	return []Metric{
		{
			Name: "headroom.requests", Kind: Counter, Labels: []string{"route", "result"},
			Help: "Requests that have ended: success, overloaded, ignored (any other error), refused, or cancelled before admission.",
			read: readRequests,
		},
		{
			Name: "headroom.route.shadow_refusals", Kind: Counter, Labels: byRoute,
			Help: "Admitted requests that enforcing would have refused.",
			read: func(s *admit.Snapshot, b *Batch) {
				for i := range s.Routes {
					if r := &s.Routes[i]; r.ShadowRefused > 0 || s.Mode == admit.Shadow {
						b.addDistinct(float64(r.ShadowRefused), r.Name)
					}
				}
			},
		},
		{
			Name: "headroom.route.inflight", Kind: Amount, Labels: byRoute,
			Help: "The route's requests in flight.",
			read: each(routes, func(r *route, b *Batch) { b.addDistinct(float64(r.InFlight), r.Name) }),
		},
		{
			Name: "headroom.route.group", Labels: []string{"route", "group"},
			Help: "1 for the group whose cap applies to the route.",
			read: each(routes, func(r *route, b *Batch) {
				if r.Group != "" {
					b.addDistinct(1, r.Name, r.Group)
				}
			}),
		},
		{
			Name: "headroom.route.waits", Kind: Counter, Labels: byRoute,
			Help: "Requests that waited for a slot.",
			read: each(routes, func(r *route, b *Batch) {
				if r.Waited > 0 {
					b.addDistinct(float64(r.Waited), r.Name)
				}
			}),
		},
		{
			Name: "headroom.route.wait", Unit: seconds, Kind: Counter, Labels: byRoute,
			Help: "Time that requests spent waiting for a slot.",
			read: each(routes, func(r *route, b *Batch) {
				if r.Waited > 0 {
					b.addDistinct(r.WaitTime.Seconds(), r.Name)
				}
			}),
		},
		{
			Name: "headroom.route.latency", Unit: seconds, Labels: byRoute,
			Help: "The route's recent mean latency.",
			read: each(routes, func(r *route, b *Batch) {
				if r.Latency > 0 {
					b.addDistinct(r.Latency.Seconds(), r.Name)
				}
			}),
		},
		{
			Name: "headroom.route.baseline", Unit: seconds, Labels: byRoute,
			Help: "The route's mean latency with no queue.",
			read: each(routes, func(r *route, b *Batch) {
				if r.Baseline > 0 {
					b.addDistinct(r.Baseline.Seconds(), r.Name)
				}
			}),
		},
	}
}

// readRequests goes by result and then by route, the order that a Prometheus registry sorts into.
func readRequests(s *admit.Snapshot, b *Batch) {
	results := [...]string{"cancelled", "ignored", "overloaded", "refused", "success"}
	b.series = slices.Grow(b.series, len(results)*len(s.Routes))
	for i, result := range results {
		for j := range s.Routes {
			r := &s.Routes[j]
			b.addDistinct(float64([...]uint64{r.Cancelled, r.Ignored, r.Overloaded, r.Refused, r.Success}[i]), r.Name, result)
		}
	}
}
