package metrics

import "github.com/headroom/headroom/admit"

// noGroup labels the requests that are under no cap, so that a healthy guard
// has series too and headroom_inflight sums to the guard's total.
const noGroup = "none"

func groupMetrics() []Metric {
	type group = admit.GroupState
	groups := func(s *admit.Snapshot) []group { return s.Groups }
	byGroup := []string{"group"}
	return []Metric{
		{
			Name: "headroom.limit", Kind: Amount, Labels: byGroup,
			Help: "The cap on requests in flight for a group of routes, or 0 while there is none.",
			read: each(groupsAndRest, func(g *group, b *Batch) { b.add(g.Limit, g.Name) }),
		},
		{
			Name: "headroom.inflight", Kind: Amount, Labels: byGroup,
			Help: "Requests in flight.",
			read: each(groupsAndRest, func(g *group, b *Batch) { b.add(float64(g.InFlight), g.Name) }),
		},
		{
			Name: "headroom.waiting", Kind: Amount, Labels: byGroup,
			Help: "Requests waiting for a slot.",
			read: each(groupsAndRest, func(g *group, b *Batch) { b.add(float64(g.Waiting), g.Name) }),
		},
		{
			Name: "headroom.worker.limit", Kind: Amount, Labels: byGroup,
			Help: "The cap of a group that paces callers of Wait.",
			read: each(groups, func(g *group, b *Batch) {
				if g.Workers {
					b.add(g.Limit, g.Name)
				}
			}),
		},
		{
			Name: "headroom.group.routes", Kind: Amount, Labels: byGroup,
			Help: "Routes that share the group's cap.",
			read: each(groups, func(g *group, b *Batch) { b.add(float64(g.Routes), g.Name) }),
		},
		{
			Name: "headroom.group.latency", Unit: seconds, Labels: byGroup,
			Help: "The group's recent mean latency.",
			read: each(groups, func(g *group, b *Batch) { b.addKnown(g.Latency, g.Name) }),
		},
		{
			Name: "headroom.group.baseline", Unit: seconds, Labels: byGroup,
			Help: "The group's mean latency with no queue.",
			read: each(groups, func(g *group, b *Batch) { b.addKnown(g.Baseline, g.Name) }),
		},
		{
			Name: "headroom.group.throughput", Unit: perSecond, Kind: Amount, Labels: byGroup,
			Help: "The group's recent successes a second.",
			read: each(groups, func(g *group, b *Batch) { b.add(g.Throughput, g.Name) }),
		},
		{
			Name: "headroom.group.saturation", Labels: []string{"group", "bottleneck"},
			Help: "The group's demand over its capacity.",
			read: each(groups, func(g *group, b *Batch) { b.add(g.Saturation, g.Name, bottleneck(g.Local)) }),
		},
		{
			Name: "headroom.group.refusing_since", Unit: seconds, Labels: byGroup,
			Help: "The Unix time at which the group began to refuse, or 0 if it is not overloaded.",
			read: each(groups, func(g *group, b *Batch) { b.add(unixSeconds(g.RefusingSince), g.Name) }),
		},
	}
}

func groupsAndRest(s *admit.Snapshot) []admit.GroupState {
	rest := s.InFlight
	for i := range s.Groups {
		rest -= s.Groups[i].InFlight
	}
	return append([]admit.GroupState{{Name: noGroup, InFlight: max(rest, 0)}}, s.Groups...)
}
