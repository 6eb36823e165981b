package console

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/headroom/headroom/admit"
)

// explanation is why one cause refuses and what would end it. Each entry is a sentence, with any detail on a second line.
type explanation struct{ why, remedies []string }

func (e *explanation) add(why, remedy string) {
	e.why, e.remedies = append(e.why, why), append(e.remedies, remedy)
}

func explain(r recording, c cause) (e explanation) {
	now := r.window.to
	switch c.reason {
	case admit.ReasonOverload, admit.ReasonDeadline:
		e = explainGroups(r.window)
	case admit.ReasonSystem:
		e = explainCeilings(r.events)
	case admit.ReasonRateLimit, admit.ReasonConcurrency, admit.ReasonDenied:
		for _, limit := range r.window.limits() {
			if limit.refused > 0 && (c.shadow || !limit.Shadow) {
				e.add(fmt.Sprintf("Rule %s: %s.", limit.Name, limit.Description), "Callers keep to the rules, or the rules are loosened.")
			}
		}
	case admit.ReasonBreakerOpen:
		for _, name := range openBreakers(now, c.shadow) {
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

func explainGroups(w window) (e explanation) {
	now, refusing := w.to, map[string]bool{}
	routes, _ := w.routes()
	for _, route := range routes {
		refusing[route.Group] = refusing[route.Group] || route.refused+route.wouldRefuse > 0
	}
	groups := slices.DeleteFunc(slices.Clone(now.Groups), func(g admit.GroupState) bool { return g.RefusingSince.IsZero() && !refusing[g.Name] })
	slices.SortStableFunc(groups, func(a, b admit.GroupState) int { return cmp.Compare(b.Saturation, a.Saturation) })
	for _, group := range groups {
		times, served := formatRatio(group.Saturation), formatNumber(group.Throughput)
		held := fmt.Sprintf("A cap of %s holds latency at %s", formatNumber(group.Limit), formatLatency(group.Latency))
		if now.Mode == admit.Shadow {
			held = "Latency is " + formatLatency(group.Latency)
		}
		if group.Baseline > 0 {
			held += " (" + formatLatency(group.Baseline) + " with no queue)"
		}
		switch {
		case group.Name == fixedCapGroup:
			remedy := "A higher maximum"
			if group.Saturation > 1 {
				remedy = times + " times the maximum"
			}
			e.add("The fixed maximum of "+formatNumber(group.Limit)+" in flight is full.", remedy+", if the service can take it.")
		case group.RefusingSince.IsZero():
			e.add("The cap of "+formatNumber(group.Limit)+" on "+members(now, group)+" was full, but no lasting overload is measured.", ifItLasts)
		case group.Throughput == 0:
			e.add("No request on "+members(now, group)+" succeeds: a dependency hangs or times out.",
				"Repair the dependency. More instances will not help.")
		case group.Local:
			e.add(fmt.Sprintf("This process's CPU is full, at %s requests a second.\n%s.", served, held),
				times+" times the instances, or the CPU.")
		default:
			e.add(fmt.Sprintf("Something downstream of %s is full, at %s requests a second.\n%s.", members(now, group), served, held),
				times+" times the capacity downstream.\nLook at a database, a pool or another service. More instances do not add to one that they share.")
		}
	}
	if len(groups) == 0 {
		e.add("A cap was full, and has been lifted since.", ifItLasts)
	}
	return e
}

const ifItLasts = "A burst ends by itself. If it lasts, the capacity needed will show here."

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
