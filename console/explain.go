package console

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/headroom/headroom/admit"
)

// explanation is why one cause refuses and what would end it, in sentences.
type explanation struct{ why, remedies []string }

func (e *explanation) add(why, remedy string) {
	e.why, e.remedies = append(e.why, why), append(e.remedies, remedy)
}

func explain(r recording, c cause) (e explanation) {
	now := r.window.to
	switch c.reason {
	case admit.ReasonOverload, admit.ReasonDeadline:
		e = explainGroups(now)
	case admit.ReasonSystem:
		e = explainCeilings(r.events)
	case admit.ReasonRateLimit, admit.ReasonConcurrency, admit.ReasonDenied:
		for _, limit := range r.window.limits() {
			if limit.refused > 0 && (c.shadow || !limit.Shadow) {
				e.add(fmt.Sprintf("Rule %s: %s.", limit.Name, limit.Description), "Callers keep to the rules, or the rules are loosened.")
			}
		}
	case admit.ReasonBreakerOpen:
		for _, name := range openBreakers(now) {
			e.add("Breaker "+name+" is open.", "A breaker closes by itself once its trial calls succeed.")
		}
	case admit.ReasonFeatureOff:
		for _, name := range featuresOff(now) {
			e.add("Feature "+name+" is off.", "The load falls, or an operator switches the feature on.")
		}
	}
	if len(e.why) == 0 {
		e.add(fmt.Sprintf("A check refuses with the reason %q.", c.reason), "See the check that gives this reason.")
	}
	return e
}

func explainGroups(now *admit.Snapshot) (e explanation) {
	groups := slices.DeleteFunc(slices.Clone(now.Groups), func(g admit.GroupState) bool { return g.RefusingSince.IsZero() })
	slices.SortStableFunc(groups, func(a, b admit.GroupState) int { return cmp.Compare(b.Saturation, a.Saturation) })
	for _, group := range groups {
		times, served := formatRatio(group.Saturation), formatNumber(group.Throughput)
		held := fmt.Sprintf("A cap of %s holds latency at %s", formatNumber(group.Limit), formatLatency(group.Latency))
		if group.Baseline > 0 {
			held += " (" + formatLatency(group.Baseline) + " with no queue)"
		}
		switch {
		case group.Throughput == 0:
			e.add("Nothing that "+members(now, group)+" starts is succeeding: a dependency hangs or times out.",
				"Repair the dependency. More instances will not help.")
		case group.Local:
			e.add(fmt.Sprintf("This process's CPU is full, at %s a second. %s.", served, held),
				times+" times the instances, or the CPU.")
		case group.Name == fixedCapGroup:
			e.add(fmt.Sprintf("The fixed maximum of %s in flight is full, at %s a second.", formatNumber(group.Limit), served),
				times+" times the maximum, if the service can take it.")
		default:
			e.add(fmt.Sprintf("Something downstream of %s is full, at %s a second. %s.", members(now, group), served, held),
				times+" times the capacity downstream, such as a database or its pool. More instances do not add to a shared one.")
		}
	}
	if len(groups) == 0 {
		e.add("A burst filled the cap for a moment.", "Nothing, unless it goes on: demand is not above capacity now.")
	}
	return e
}

// fixedCapGroup is the gate's name for the routes that only a MaxLimit caps.
const fixedCapGroup = "all"

func members(now *admit.Snapshot, group admit.GroupState) string {
	var names []string
	for _, route := range now.Routes {
		if route.Group == group.Name {
			names = append(names, routeName(route.Name))
		}
	}
	return cmp.Or(formatList(names), group.Name)
}

func explainCeilings(events []admit.Event) (e explanation) {
	seen := map[string]bool{}
	for _, event := range slices.Backward(events) {
		if event.Kind != admit.EventSystem || seen[event.Subject] {
			continue
		}
		seen[event.Subject] = true
		if event.New != "refusing" {
			continue
		}
		remedy := "More instances, or a higher " + event.Subject + " ceiling."
		if event.Subject == "memory" {
			remedy = "More memory or more instances. If it returns with little traffic, look for a leak."
		}
		e.add(sentence(event.Message), remedy)
	}
	if len(e.why) == 0 {
		e.add("A system ceiling was reached.", "More instances, or a higher ceiling.")
	}
	return e
}
