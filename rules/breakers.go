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
	if c.guard != nil && (set == nil || set.Settings() != settings) {
		var err error
		set, err = breaker.NewSet(settings, c.guard.Publish)
		c.check(err, rule)
	}
	c.keep(rule.Name, set)
	if rule.Shadow {
		b.addStep(step{check: inShadow(set)}, ids, nil)
	} else {
		b.addStep(step{check: set}, ids, nil)
	}
}

func inShadow(check admit.Check) admit.CheckFunc {
	return func(ctx context.Context, admission *admit.Admission) *admit.Refusal {
		admission.Shadowed = cmp.Or(admission.Shadowed, check.Check(ctx, admission))
		return nil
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
