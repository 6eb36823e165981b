package rules

import (
	"cmp"
	"context"
	"time"

	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/breaker"
)

func (c *compiler) breaker(b *tableBuilder, rule *Breaker) {
	c.name("breaker", &rule.Name, c.at(rule))
	ids := b.patterns(&rule.Match)
	settings := c.trip(&rule.Trip, rule, ScopeService)
	settings.Name = rule.Name
	set, _ := c.previous.named[rule.Name].(*breaker.Set)
	if shadow, ok := c.previous.named[rule.Name].(shadowBreaker); ok {
		set = shadow.set
	}
	if c.guard != nil && (set == nil || set.Settings() != settings) {
		var err error
		set, err = breaker.NewSet(settings, c.guard.Publish)
		c.check(err, rule)
	}
	if rule.Shadow {
		c.keep(rule.Name, shadowBreaker{set})
		b.addStep(step{check: shadowBreaker{set}}, ids, nil)
	} else {
		c.keep(rule.Name, set)
		b.addStep(step{check: set}, ids, nil)
	}
}

// shadowBreaker opens and closes as its set does, but refuses nothing, and says so to keep alerts quiet.
type shadowBreaker struct{ set *breaker.Set }

func (s shadowBreaker) Check(ctx context.Context, admission *admit.Admission) *admit.Refusal {
	admission.Shadowed = cmp.Or(admission.Shadowed, s.set.Check(ctx, admission))
	return nil
}

func (s shadowBreaker) Report(snapshot *admit.Snapshot) {
	first := len(snapshot.Outgoing.Breakers)
	s.set.Report(snapshot)
	for i := range snapshot.Outgoing.Breakers[first:] {
		snapshot.Outgoing.Breakers[first+i].Shadow = true
	}
}

// trip compiles a Trip that stands in record.
func (c *compiler) trip(trip *Trip, record place, defaultScope Scope) breaker.Settings {
	scopes := map[Scope]breaker.Scope{ScopeInstance: breaker.PerInstance, ScopeRoute: breaker.PerRoute, ScopeService: breaker.PerService}
	settings := breaker.Settings{
		Scope: scopes[cmp.Or(trip.Scope, defaultScope)], Threshold: c.share("error_ratio", &trip.ErrorRatio), Above: trip.Above,
		Slow: trip.SlowAbove.value(), Window: trip.Window.value(), Buckets: trip.Buckets, WindowCalls: trip.WindowCalls,
		MinCalls: trip.MinCalls, Outage: trip.Outage.value(), OpenFor: trip.OpenFor.value(),
		Probes: trip.Probes, ProbeSuccesses: trip.ProbeSuccesses,
	}
	switch slow := trip.SlowRatio > 0 || trip.SlowAbove > 0; {
	case trip.ErrorRatio > 0 && trip.ErrorCount > 0, slow && (trip.ErrorRatio > 0 || trip.ErrorCount > 0):
		c.fail(c.at(record), "a breaker takes one of error_ratio, error_count and slow_ratio; write a breaker for each")
	case slow && trip.SlowAbove == 0:
		c.fail(c.at(&trip.SlowRatio), "slow_ratio needs the time above which a call is slow; add one, such as slow_above: 200ms")
	case slow:
		settings.Trigger, settings.Threshold = breaker.SlowRatio, c.share("slow_ratio", &trip.SlowRatio)
	case trip.ErrorCount > 0:
		settings.Trigger, settings.Threshold = breaker.ErrorCount, float64(trip.ErrorCount)
	}
	switch {
	case trip.Above && settings.Threshold == 0:
		c.fail(c.at(&trip.Above), "above needs a threshold; add error_ratio, error_count or slow_ratio")
	case trip.Window > 0 && trip.Window.value() < time.Millisecond:
		c.fail(c.at(&trip.Window), "window is %v; set it to 1ms or more", trip.Window)
	default:
		c.check(settings.Validate(), record)
	}
	return settings
}
