package rules

import (
	"maps"
	"slices"

	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/degrade"
)

func (c *compiler) degradation() {
	section := &c.Degradation
	if line := c.at(section); line > 0 && c.provided != nil && c.provided.levels == nil {
		c.fail(line, "this program gave the rules no degradation levels; pass rules.WithLevels, or remove the section")
	}
	policy := degrade.Policy{Hold: section.Hold.value(), Features: c.features(), Pinned: section.Pin != nil}
	if policy.Pinned {
		if policy.Level = *section.Pin; policy.Level > degrade.MaxLevel {
			c.fail(c.at(&section.Pin), "pin is %d; levels run from 0 to %d", policy.Level, degrade.MaxLevel)
		}
	}
	if levels := section.Levels; len(levels) == degrade.MaxLevel && levels[0] > 0 && slices.IsSorted(levels) {
		policy.Thresholds = [...]float64{float64(levels[0]), float64(levels[1]), float64(levels[2])}
	} else if levels != nil {
		c.fail(c.at(&section.Levels), "levels must be three loads above 0 that rise; write them as in [80%%, 90%%, 150%%]")
	}
	if c.failures == 0 {
		c.check(policy.Validate(), section)
	}
	c.next.levels = policy
}

func (c *compiler) features() map[string]degrade.FeaturePolicy {
	positions := map[Switch]degrade.Switch{SwitchOn: degrade.On, SwitchOff: degrade.Off}
	policies := map[string]degrade.FeaturePolicy{}
	for i := range c.Degradation.Features {
		feature := &c.Degradation.Features[i]
		switch _, repeated := policies[feature.Name]; {
		case feature.Name == "":
			c.fail(c.at(feature), "a feature has no name; add one")
		case repeated:
			c.fail(c.at(&feature.Name), "the feature %s is listed twice; merge the two", quote(feature.Name))
		case feature.OffAt > degrade.MaxLevel:
			c.fail(c.at(&feature.OffAt), "off_at is %d; set it from 1 to %d", feature.OffAt, degrade.MaxLevel)
		}
		policies[feature.Name] = degrade.FeaturePolicy{OffAt: feature.OffAt, Switch: positions[feature.Switch]}
	}
	return policies
}

// feature returns the check for a route's feature. It must be listed, or a misspelt one would stay on for ever.
func (c *compiler) feature(name *string) admit.Check {
	listed := c.next.levels.Features
	if _, ok := listed[*name]; !ok && c.failures < maxProblems {
		fix := "add it there"
		if near, ok := nearest(*name, slices.Sorted(maps.Keys(listed))); ok {
			fix = "did you mean " + quote(near) + "?"
		}
		c.fail(c.at(name), "the feature %s is not among degradation's features; %s", quote(*name), fix)
	}
	if c.guard == nil {
		return nil
	}
	return c.provided.levels.Feature(*name, 0)
}
