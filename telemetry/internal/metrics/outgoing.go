package metrics

import (
	"strconv"

	"github.com/headroom/headroom/admit"
)

func outgoingMetrics() []Metric {
	type (
		dependency = admit.DependencyState
		breaker    = admit.BreakerState
	)
	dependencies := func(s *admit.Snapshot) []dependency { return s.Outgoing.Dependencies }
	breakers := func(s *admit.Snapshot) []breaker { return s.Outgoing.Breakers }
	byDependency, byBreaker := []string{"dependency"}, []string{"breaker"}
	return []Metric{
		{
			Name: "headroom.dependency.limit", Kind: Amount, Labels: byDependency,
			Help: "The cap on calls in flight to a dependency, or 0 while there is none.",
			read: each(dependencies, func(d *dependency, b *Batch) { b.add(d.Limit, d.Name) }),
		},
		{
			Name: "headroom.dependency.inflight", Kind: Amount, Labels: byDependency,
			Help: "Calls in flight to a dependency.",
			read: each(dependencies, func(d *dependency, b *Batch) { b.add(float64(d.InFlight), d.Name) }),
		},
		{
			Name: "headroom.dependency.attempts", Kind: Counter, Labels: []string{"dependency", "result"},
			Help: "Attempts to call a dependency: success, failed, pushed_back by it, refused here and never sent, or cancelled.",
			read: each(dependencies, func(d *dependency, b *Batch) {
				b.add(float64(d.Success), d.Name, "success")
				b.add(float64(d.Failed), d.Name, "failed")
				b.add(float64(d.PushedBack), d.Name, "pushed_back")
				b.add(float64(d.Refused), d.Name, "refused")
				b.add(float64(d.Cancelled), d.Name, "cancelled")
			}),
		},
		{
			Name: "headroom.dependency.shadow_refusals", Kind: Counter, Labels: byDependency,
			Help: "Attempts that were sent and that enforcing would have refused.",
			read: each(dependencies, func(d *dependency, b *Batch) { b.add(float64(d.ShadowRefused), d.Name) }),
		},
		{
			Name: "headroom.dependency.latency", Unit: seconds, Labels: byDependency,
			Help: "The recent mean latency of a dependency's successes.",
			read: each(dependencies, func(d *dependency, b *Batch) { b.addKnown(d.Latency, d.Name) }),
		},
		{
			Name: "headroom.dependency.retries", Kind: Counter, Labels: byDependency,
			Help: "Attempts that were retries.",
			read: each(dependencies, func(d *dependency, b *Batch) { b.add(float64(d.Retries), d.Name) }),
		},
		{
			Name: "headroom.dependency.throttle", Unit: ratio, Labels: byDependency,
			Help: "The part of calls that is held back because the dependency refuses.",
			read: each(dependencies, func(d *dependency, b *Batch) { b.add(d.Throttle, d.Name) }),
		},
		{
			Name: "headroom.breaker.state", Labels: []string{"breaker", "state", "shadow"},
			Help: "1 for the state that a breaker is in, 0 for the others. One in shadow refuses nothing.",
			read: each(breakers, func(br *breaker, b *Batch) {
				for _, state := range []string{"closed", "open", "half_open"} {
					b.add(oneIf(state == br.State), br.Name, state, strconv.FormatBool(br.Shadow))
				}
			}),
		},
		{
			Name: "headroom.breaker.changed_at", Unit: seconds, Labels: byBreaker,
			Help: "The Unix time at which a breaker entered its state.",
			read: each(breakers, func(br *breaker, b *Batch) { b.add(unixSeconds(br.Since), br.Name) }),
		},
		{
			Name: "headroom.breaker.trips", Kind: Counter, Labels: byBreaker,
			Help: "Times that a breaker opened.",
			read: each(breakers, func(br *breaker, b *Batch) { b.add(float64(br.Trips), br.Name) }),
		},
		{
			Name: "headroom.breaker.refusals", Kind: Counter, Labels: byBreaker,
			Help: "Calls that a breaker refused, or in shadow would have.",
			read: each(breakers, func(br *breaker, b *Batch) { b.add(float64(br.Refused), br.Name) }),
		},
	}
}
