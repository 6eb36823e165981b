package console

import (
	"cmp"
	"slices"

	"github.com/headroom/headroom/admit"
)

// window turns the totals of two snapshots into rates.
type window struct{ from, to *admit.Snapshot }

// rate is a count's growth a second. A count that fell began again, as a changed rule's does.
func (w window) rate(from, to uint64) float64 {
	if to < from {
		from = 0
	}
	return w.perSecond(float64(to - from))
}

func (w window) perSecond(growth float64) float64 {
	elapsed := w.to.Time.Sub(w.from.Time).Seconds()
	if elapsed <= 0 {
		return 0
	}
	return growth / elapsed
}

func byName[T any](items []T, name func(*T) string) map[string]T {
	named := make(map[string]T, len(items))
	for i := range items {
		named[name(&items[i])] = items[i]
	}
	return named
}

// rates are requests a second: those that arrived, and how requests ended. More
// arrive than end while a queue grows, as in shadow mode. wouldRefuse overlaps the admitted ones.
type rates struct{ arrived, succeeded, failed, refused, wouldRefuse float64 }

func (r rates) ended() float64 { return r.succeeded + r.failed + r.refused }

func (r rates) plus(o rates) rates {
	return rates{r.arrived + o.arrived, r.succeeded + o.succeeded, r.failed + o.failed, r.refused + o.refused, r.wouldRefuse + o.wouldRefuse}
}

type routeRates struct {
	*admit.RouteState
	rates
}

// routes returns each route's rates, and their sum.
func (w window) routes() (routes []routeRates, sum rates) {
	earlier := byName(w.from.Routes, func(r *admit.RouteState) string { return r.Name })
	routes = make([]routeRates, len(w.to.Routes))
	for i := range routes {
		to := &w.to.Routes[i]
		from := earlier[to.Name]
		r := rates{
			succeeded:   w.rate(from.Success, to.Success),
			failed:      w.rate(from.Overloaded+from.Ignored+from.Cancelled, to.Overloaded+to.Ignored+to.Cancelled),
			refused:     w.rate(from.Refused, to.Refused),
			wouldRefuse: w.rate(from.ShadowRefused, to.ShadowRefused),
		}
		r.arrived = max(r.ended()+w.perSecond(float64(to.InFlight-from.InFlight)), r.refused+r.wouldRefuse)
		routes[i], sum = routeRates{to, r}, sum.plus(r)
	}
	return routes, sum
}

type refusalRate struct {
	cause
	priority  admit.Priority
	perSecond float64
}

// refusals returns the kinds of refusal that happened in the window, most frequent first.
func (w window) refusals() (refusals []refusalRate) {
	for _, to := range w.to.Refusals {
		var from uint64
		for _, earlier := range w.from.Refusals {
			if earlier.Reason == to.Reason && earlier.Priority == to.Priority && earlier.Shadow == to.Shadow {
				from = earlier.Count
			}
		}
		if perSecond := w.rate(from, to.Count); perSecond > 0 {
			refusals = append(refusals, refusalRate{cause{to.Reason, to.Shadow}, to.Priority, perSecond})
		}
	}
	slices.SortStableFunc(refusals, func(a, b refusalRate) int { return cmp.Compare(b.perSecond, a.perSecond) })
	return refusals
}

type limitRates struct {
	*admit.LimitState
	passed, refused float64
}

// limits returns each rule's rates, those that refuse most first.
func (w window) limits() (limits []limitRates) {
	earlier := byName(w.from.Rules.Limits, func(l *admit.LimitState) string { return l.Name })
	for i := range w.to.Rules.Limits {
		to := &w.to.Rules.Limits[i]
		from := earlier[to.Name]
		limits = append(limits, limitRates{to, w.rate(from.Passed, to.Passed), w.rate(from.Refused, to.Refused)})
	}
	slices.SortStableFunc(limits, func(a, b limitRates) int { return cmp.Compare(b.refused, a.refused) })
	return limits
}
