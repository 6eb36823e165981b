package headroom

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/headroom/headroom/adaptive"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/systemguard"
)

// Policy is the part of a guard's set-up that can change while it runs. Package
// rules compiles one from a file. What it leaves zero stays as New's options set it.
type Policy struct {
	// Checks run before those of WithChecks.
	Checks   []Check
	Gate     adaptive.Settings
	Ceilings systemguard.Ceilings
}

// SetPolicy replaces the policy, or changes nothing and returns what is wrong
// with it. A permit finishes against the checks that admitted it.
func (g *Guard) SetPolicy(policy Policy) error {
	gate := g.config.gate
	if policy.Gate.Algorithm != nil {
		gate.Algorithm = policy.Gate.Algorithm
	}
	gate.MinLimit = cmp.Or(policy.Gate.MinLimit, gate.MinLimit)
	gate.MaxLimit = cmp.Or(policy.Gate.MaxLimit, gate.MaxLimit)
	gate.LatencyTarget = cmp.Or(policy.Gate.LatencyTarget, gate.LatencyTarget)
	err := gate.Validate()
	if policy.Gate.Algorithm != nil && policy.Gate.Algorithm() == nil {
		err = errors.New("Policy.Gate.Algorithm returns nil; have it return a law, as bbr.New does")
	}
	if slices.Contains(policy.Checks, nil) {
		err = errors.New("Policy.Checks has a nil check; leave it out")
	}
	if err == nil {
		g.replan(func(p *plan) {
			if g.system != nil {
				err = g.system.SetCeilings(policy.Ceilings.Or(g.config.ceilings))
			} else if policy.Ceilings != (systemguard.Ceilings{}) {
				err = errors.New("the policy has ceilings and the guard was made WithoutSystem; leave one of them out")
			}
			if err == nil {
				err = g.gate.Configure(gate)
				p.checks = slices.Concat(policy.Checks, g.config.checks)
			}
		})
	}
	if err != nil {
		return fmt.Errorf("headroom: %w", err)
	}
	return nil
}

// HasChecks reports whether a policy or WithChecks has given the guard any check.
func (g *Guard) HasChecks() bool { return len(g.plan.Load().checks) > 0 }

// Mode returns the mode in force.
func (g *Guard) Mode() Mode { return g.plan.Load().mode }

// SetMode changes the mode while running. Leaving Enforce admits everyone who
// waits. A value that is none of the three modes means Off.
func (g *Guard) SetMode(mode Mode) {
	mode = min(mode, Off)
	g.replan(func(p *plan) {
		if p.closed || p.mode == mode {
			return
		}
		g.Publish(Event{
			Kind: admit.EventMode, Subject: g.config.name, Old: p.mode.String(), New: mode.String(),
			Reason: "set", Message: fmt.Sprintf("mode %v -> %v", p.mode, mode),
		})
		p.mode = mode
		g.gate.SetShadow(mode != Enforce)
	})
}
