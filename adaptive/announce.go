package adaptive

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/headroom/headroom/admit"
)

// setLimit moves the cap, within its bounds. An empty why stands for the group's latency.
func (grp *group) setLimit(limit float64, reason, why string) {
	grp.hold(0)
	before := grp.limit
	grp.limit = grp.bound(limit)
	grp.wanted = grp.limit
	if grp.limit > 2*before {
		grp.credit = max(grp.credit, 0)
	}
	grp.announce(before, grp.limit, reason, why)
}

func (grp *group) announce(before, after float64, reason, why string) {
	g := grp.gate
	if before == after {
		return
	}
	reason = g.counts.limitChanged(reason)
	if g.publish == nil {
		return
	}
	if why == "" {
		why = grp.describeLatency(after > before)
	}
	old, updated := formatLimit(before), formatLimit(after)
	g.publish(admit.Event{
		Kind: admit.EventLimit, Subject: grp.name, Old: old, New: updated, Reason: reason,
		Message: "cap " + old + " -> " + updated + ": " + why, Inputs: grp.inputs(),
	})
}

func (grp *group) announcePanic(value any) {
	if g, limit := grp.gate, formatLimit(grp.limit); g.publish != nil {
		g.publish(admit.Event{
			Kind: admit.EventLimit, Subject: grp.name, Old: limit, New: limit, Reason: "law_panicked",
			Message: fmt.Sprintf("cap stays %s: the algorithm panicked: %v", limit, value),
		})
	}
}

func (grp *group) setOverloaded(overloaded bool) {
	g := grp.gate
	if overloaded == grp.overloaded() {
		return
	}
	event := admit.Event{Kind: admit.EventOverload, Subject: grp.name, Old: "refusing", New: "admitting", Reason: "demand_met"}
	grp.refusingSince = time.Time{}
	if overloaded {
		grp.refusingSince = g.clock.Wall()
		event.Old, event.New, event.Reason = event.New, event.Old, "demand_over_capacity"
	} else {
		grp.pressure = 0
	}
	if g.publish == nil {
		return
	}
	event.Message = "no longer refusing on " + grp.subject()
	if overloaded {
		verb := "refusing"
		if g.shadow {
			verb = "would refuse"
		}
		event.Message = fmt.Sprintf("%s on %s: %.0f requests a second arrive and %.0f succeed", verb, grp.subject(), grp.demand, grp.throughput)
	}
	event.Inputs = grp.inputs()
	g.publish(event)
}

func (grp *group) inputs() []admit.Input {
	inputs := []admit.Input{
		{Name: "latency_seconds", Value: grp.latency},
		{Name: "baseline_seconds", Value: grp.baseline},
		{Name: "inflight_requests", Value: float64(grp.held)},
		{Name: "waiting_requests", Value: float64(grp.queue.size)},
		{Name: "demand_per_second", Value: grp.demand},
		{Name: "throughput_per_second", Value: grp.throughput},
	}
	if cpu := grp.gate.cpu(); cpu.Known {
		inputs = append(inputs, admit.Input{Name: "cpu_ratio", Value: cpu.Value})
	}
	return inputs
}

func formatLimit(limit float64) string {
	switch {
	case math.IsInf(limit, 1):
		return "none"
	case limit < 1:
		return strconv.FormatFloat(limit, 'g', 2, 64)
	case limit < 20:
		return strconv.FormatFloat(math.Round(10*limit)/10, 'f', -1, 64)
	}
	return strconv.FormatFloat(limit, 'f', 0, 64)
}

func (grp *group) describeLatency(rising bool) string {
	if grp.last.successes == 0 {
		return "requests on " + grp.subject() + " are overdue"
	}
	if rising {
		return fmt.Sprintf("latency on %s is only %.1f times its baseline, so there is room", grp.subject(), grp.last.ratio())
	}
	return fmt.Sprintf("latency on %s is %.1f times its baseline", grp.subject(), grp.last.ratio())
}

// subject names the group's routes in a sentence.
func (grp *group) subject() string {
	switch len(grp.members) {
	case 0:
		return "all routes"
	case 1:
		return grp.members[0].name
	case 2:
		return grp.members[0].name + " and " + grp.members[1].name
	}
	return fmt.Sprintf("%s and %d other routes", grp.members[0].name, len(grp.members)-1)
}
