package console

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/headroom/headroom/admit"
)

const (
	shownRows = 100
	inShadow  = " (shadow: refuses nothing)"
)

// table is one section of the page. A table with no rows and no note is not shown.
type table struct {
	Title string `json:"title"`
	Note  string `json:"note"`
	// The first Words columns hold words, and the rest numbers.
	Columns []string `json:"columns"`
	Words   int      `json:"words"`
	Rows    []row    `json:"rows"`
	// Omitted counts the rows past shownRows.
	Omitted int `json:"omitted"`
}

type row struct {
	Alert bool     `json:"alert"`
	Cells []string `json:"cells"`
}

func newTable(title string, words int, columns ...string) table {
	return table{Title: title, Words: words, Columns: columns}
}

func (t *table) add(alert bool, cells ...string) {
	if len(t.Rows) < shownRows {
		t.Rows = append(t.Rows, row{alert, cells})
	} else {
		t.Omitted++
	}
}

func tables(w window) []table {
	return slices.DeleteFunc([]table{
		routeTable(w), capTable(w.to), tenantTable(w.to), ruleTable(w), storeTable(w),
		dependencyTable(w), breakerTable(w.to), featureTable(w.to), fallbackTable(w), systemTable(w.to.System),
	}, func(t table) bool { return len(t.Rows) == 0 && t.Note == "" })
}

func routeTable(w window) table {
	routes, sum := w.routes()
	shadow := sum.wouldRefuse > 0 || w.to.Mode == admit.Shadow
	// Refusals come first, as a phone shows only two or three columns.
	t := newTable("Routes", 1, "Route", "Refused/s", "Succeeded/s", "Other/s", "Latency", "Baseline", "In flight", "Cap")
	if shadow {
		t.Columns = slices.Insert(t.Columns, 1, "Would refuse/s")
	}
	if len(routes) == 0 {
		t.Note = "No request has arrived yet."
	}
	slices.SortStableFunc(routes, func(a, b routeRates) int {
		return cmp.Or(cmp.Compare(b.refused+b.wouldRefuse, a.refused+a.wouldRefuse), cmp.Compare(b.arrived, a.arrived))
	})
	caps := map[string]string{}
	for _, group := range w.to.Groups {
		caps[group.Name] = formatLimit(group.Limit) + " (" + group.Name + ")"
	}
	t.Omitted = max(len(routes)-shownRows, 0)
	for _, r := range routes[:len(routes)-t.Omitted] {
		cells := []string{
			routeName(r.Name), formatNumber(r.refused), formatNumber(r.succeeded), formatNumber(r.failed),
			formatLatency(r.Latency), formatLatency(r.Baseline), strconv.Itoa(r.InFlight), cmp.Or(caps[r.Group], none),
		}
		if shadow {
			cells = slices.Insert(cells, 1, formatNumber(r.wouldRefuse))
		}
		t.add(r.refused > 0, cells...)
	}
	return t
}

func capTable(now *admit.Snapshot) table {
	t := newTable("Caps", 4, "Name", "Routes", "Bottleneck", "State", "Cap", "In flight", "Waiting", "Succeeded/s", "Demand/capacity")
	for _, g := range now.Groups {
		state, bottleneck := "admitting", "downstream"
		refusing := !g.RefusingSince.IsZero()
		if refusing {
			state = "overloaded for " + formatAge(now.Time.Sub(g.RefusingSince))
		} else if g.Workers {
			state = "pacing workers"
		}
		if g.Local {
			bottleneck = "own CPU"
		} else if g.Name == fixedCapGroup {
			bottleneck = "fixed maximum"
		}
		t.add(refusing, g.Name, members(now, g), bottleneck, state, formatLimit(g.Limit),
			strconv.Itoa(g.InFlight), strconv.Itoa(g.Waiting), formatNumber(g.Throughput), formatRatio(g.Saturation))
	}
	return t
}

func tenantTable(now *admit.Snapshot) table {
	t := newTable("Heaviest tenants", 1, "Tenant", "Share of requests", "Of its own, refused")
	for _, tenant := range now.Tenants {
		t.add(tenant.RefusedShare >= 0.01, tenant.Name, formatShare(tenant.Share, 1), formatShare(tenant.RefusedShare, 1))
	}
	return t
}

func ruleTable(w window) table {
	t := newTable("Rules", 3, "Rule", "Allows", "Busiest keys (refused of all)", "Passed/s", "Refused/s", "Passed", "Refused")
	if rules := w.to.Rules; rules.Version != "" {
		t.Note = fmt.Sprintf("Version %s, in force for %s.", rules.Version, formatAge(w.to.Time.Sub(rules.LoadedAt)))
	}
	for _, limit := range w.limits() {
		description := limit.Description
		if limit.Shared {
			description += " (shared)"
		}
		if limit.Shadow {
			description += inShadow
		}
		var keys []string
		for _, key := range limit.Keys[:min(len(limit.Keys), 5)] {
			keys = append(keys, fmt.Sprintf("%s (%s of %s)", key.Key, formatCount(key.Refused), formatCount(key.Passed+key.Refused)))
		}
		t.add(limit.refused > 0 && !limit.Shadow, limit.Name, description, cmp.Or(strings.Join(keys, "\n"), none),
			formatNumber(limit.passed), formatNumber(limit.refused), formatCount(limit.Passed), formatCount(limit.Refused))
	}
	return t
}

func storeTable(w window) table {
	t := newTable("Stores of shared limits", 2, "Store", "State", "Calls/s", "Failures/s")
	earlier := byName(w.from.Rules.Stores, func(s *admit.StoreState) string { return s.Name })
	for _, store := range w.to.Rules.Stores {
		from, state, down := earlier[store.Name], "up", !store.DownSince.IsZero()
		if down {
			state = "down for " + formatAge(w.to.Time.Sub(store.DownSince)) + ": " + store.Error
		}
		t.add(down, store.Name, state, w.formatRate(from.Calls, store.Calls), w.formatRate(from.Failures, store.Failures))
	}
	return t
}

func dependencyTable(w window) table {
	t := newTable("Dependencies", 1, "Dependency", "Cap", "In flight", "Succeeded/s", "Failed/s", "Pushed back/s", "Not sent/s", "Retries/s", "Throttled", "Latency")
	earlier := byName(w.from.Outgoing.Dependencies, func(d *admit.DependencyState) string { return d.Name })
	for _, d := range w.to.Outgoing.Dependencies {
		from := earlier[d.Name]
		t.add(d.Refused > from.Refused, d.Name, formatLimit(d.Limit), strconv.Itoa(d.InFlight),
			w.formatRate(from.Success, d.Success), w.formatRate(from.Failed, d.Failed), w.formatRate(from.PushedBack, d.PushedBack),
			w.formatRate(from.Refused, d.Refused), w.formatRate(from.Retries, d.Retries), formatShare(d.Throttle, 1), formatLatency(d.Latency))
	}
	return t
}

func breakerTable(now *admit.Snapshot) table {
	t := newTable("Breakers", 2, "Breaker", "State", "Trips", "Refused")
	for _, closed := range []bool{false, true} {
		for _, b := range now.Outgoing.Breakers {
			if (b.State == "closed") != closed {
				continue
			}
			state := strings.ReplaceAll(b.State, "_", "-")
			if !b.Since.IsZero() {
				state += " for " + formatAge(now.Time.Sub(b.Since))
			}
			if b.Shadow {
				state += inShadow
			}
			t.add(b.Refusing(), b.Name, state, formatCount(b.Trips), formatCount(b.Refused))
		}
	}
	return t
}

func featureTable(now *admit.Snapshot) table {
	t, level := newTable("Degradation", 2, "Feature", "State", "Off at level"), now.Degradation
	if level.Pinned {
		t.Note = fmt.Sprintf("Level %d, pinned.", level.Level)
	} else if level.InUse {
		t.Note = fmt.Sprintf("Level %d, at a load of %s.", level.Level, formatShare(level.Load, 1))
	}
	for _, feature := range level.Features {
		state, offAt := "off", none
		if feature.On {
			state = "on"
		}
		if feature.Overridden {
			state += ", by its switch"
		}
		if feature.OffAt > 0 {
			offAt = strconv.Itoa(feature.OffAt)
		}
		t.add(!feature.On, feature.Name, state, offAt)
	}
	return t
}

func fallbackTable(w window) table {
	t := newTable("Fallbacks", 1, "Fallback", "Cached answers/s", "Static answers/s")
	earlier := byName(w.from.Degradation.Fallbacks, func(f *admit.FallbackState) string { return f.Name })
	for _, f := range w.to.Degradation.Fallbacks {
		from := earlier[f.Name]
		t.add(f.Cached+f.Static > from.Cached+from.Static, f.Name, w.formatRate(from.Cached, f.Cached), w.formatRate(from.Static, f.Static))
	}
	return t
}

func systemTable(s admit.Signals) table {
	t := newTable("System", 0, "CPU", "Own CPU", "Throttled", "Memory", "Load average", "Runnable goroutines per CPU")
	show := func(reading admit.Reading, format func(float64) string) string {
		if !reading.Known {
			return none
		}
		return format(reading.Value)
	}
	percent := func(share float64) string { return formatShare(share, 1) }
	t.add(false, show(s.CPU, percent), show(s.OwnCPU, percent), show(s.Throttled, percent), show(s.Memory, percent),
		show(s.Load, formatNumber), show(s.Backlog, formatNumber))
	return t
}
