package adaptive

import (
	"fmt"
	"math"
)

// overTargetShare is the share of requests that a 99th percentile allows above it.
const overTargetShare = 0.01

// weighTarget caps a route that has too many successes over Settings.LatencyTarget. It reports whether it did.
func (g *Gate) weighTarget(r *route, latency float64) bool {
	target := g.settings.LatencyTarget
	if target == 0 {
		return false
	}
	over := &r.suspicion.overTarget
	if *over = max(*over-1.5*overTargetShare, 0); latency > target.Seconds() {
		*over++
	}
	if *over < 5 {
		return false
	}
	if len(g.groups) == maxGroups {
		g.trip([]*route{r}, nil)
		return true
	}
	grp := g.found()
	grp.take(r, 0)
	grp.ceiling = max(float64(grp.held), 1)
	grp.setLimit(grp.ceiling, "latency_target", fmt.Sprintf("the 99th percentile on %s is above %v", r.name, target))
	return true
}

// fitCeiling lowers the ceiling while the period's 99th percentile is above the
// target, and raises it while it is below and the cap is in use.
func (grp *group) fitCeiling() {
	target, p := grp.gate.settings.LatencyTarget.Seconds(), &grp.period
	if target == 0 {
		return
	}
	factor := clamp(math.Exp(0.05*(overTargetShare*float64(p.successes)-float64(p.overTarget))), 0.7, 1.1)
	switch {
	case factor < 1:
		grp.ceiling = max(factor*min(grp.ceiling, grp.limit), 1)
	case grp.last.inFlight < 0.7*grp.ceiling:
	case p.slowest < 0.7*target:
		grp.ceiling *= 1.1
	default:
		grp.ceiling *= factor
	}
}
