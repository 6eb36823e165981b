package console

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/headroom/headroom/admit"
)

// window turns the totals of two snapshots into rates.
type window struct{ from, to *admit.Snapshot }

// rate is a count's growth a second. A count that fell began again, as a changed rule's does.
func (w window) rate(from, to uint64) float64 {
	elapsed := w.to.Time.Sub(w.from.Time).Seconds()
	if elapsed <= 0 {
		return 0
	}
	if to < from {
		from = 0
	}
	return float64(to-from) / elapsed
}

func byName[T any](items []T, name func(*T) string) map[string]T {
	named := make(map[string]T, len(items))
	for i := range items {
		named[name(&items[i])] = items[i]
	}
	return named
}

// rates are requests a second, by how they ended. wouldRefuse overlaps the admitted ones.
type rates struct{ succeeded, failed, refused, wouldRefuse float64 }

func (r rates) all() float64 { return r.succeeded + r.failed + r.refused }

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
		routes[i] = routeRates{to, r}
		sum = rates{sum.succeeded + r.succeeded, sum.failed + r.failed, sum.refused + r.refused, sum.wouldRefuse + r.wouldRefuse}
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

// point is one moment of the charts. Times are in milliseconds, and shares in percent.
type point struct {
	Time        int64  `json:"time"`
	Succeeded   sample `json:"succeeded"`
	Failed      sample `json:"failed"`
	Refused     sample `json:"refused"`
	WouldRefuse sample `json:"wouldRefuse"`
	Cap         sample `json:"cap"`
	InFlight    sample `json:"inFlight"`
	Waiting     sample `json:"waiting"`
	Latency     sample `json:"latency"`
	Baseline    sample `json:"baseline"`
	Local       sample `json:"local"`
	Downstream  sample `json:"downstream"`
	CPU         sample `json:"cpu"`
	Memory      sample `json:"memory"`
}

// sample is a value on a chart. NaN is a gap, and null in JSON.
type sample float32

func (s sample) MarshalJSON() ([]byte, error) {
	if math.IsNaN(float64(s)) || math.IsInf(float64(s), 0) {
		return []byte("null"), nil
	}
	return strconv.AppendFloat(nil, float64(s), 'g', 4, 32), nil
}

func sampleIf(known bool, value float64) sample {
	if !known {
		value = math.NaN()
	}
	return sample(value)
}

func (w window) point(at time.Time) point {
	routes, sum := w.routes()
	var latency, baseline, weight, limit, waiting float64
	for _, route := range routes {
		if route.Latency > 0 && route.Baseline > 0 {
			latency += route.succeeded * route.Latency.Seconds()
			baseline += route.succeeded * route.Baseline.Seconds()
			weight += route.succeeded
		}
	}
	for _, group := range w.to.Groups {
		limit, waiting = limit+group.Limit, waiting+float64(group.Waiting)
	}
	system, saturation := w.to.System, w.to.Saturation
	return point{
		Time:      at.UnixMilli(),
		Succeeded: sample(sum.succeeded), Failed: sample(sum.failed), Refused: sample(sum.refused),
		WouldRefuse: sampleIf(sum.wouldRefuse > 0 || w.to.Mode == admit.Shadow, sum.wouldRefuse),
		Cap:         sampleIf(limit > 0, limit), InFlight: sample(w.to.InFlight), Waiting: sample(waiting),
		Latency: sampleIf(weight > 0, 1000*latency/weight), Baseline: sampleIf(weight > 0, 1000*baseline/weight),
		Local: sample(saturation.Local), Downstream: sampleIf(saturation.Downstream > 0, saturation.Downstream),
		CPU: sampleIf(system.CPU.Known, 100*system.CPU.Value), Memory: sampleIf(system.Memory.Known, 100*system.Memory.Value),
	}
}
