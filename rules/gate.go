package rules

import (
	"github.com/headroom/headroom/adaptive"
	"github.com/headroom/headroom/bbr"
	"github.com/headroom/headroom/gradient"
	"github.com/headroom/headroom/systemguard"
)

func (c *compiler) gate(gate *Gate) adaptive.Settings {
	settings := adaptive.Settings{MinLimit: gate.MinLimit, MaxLimit: gate.MaxLimit, LatencyTarget: gate.LatencyTarget.value(), Algorithm: bbr.New}
	c.check(settings.Validate(), gate)
	settings.Algorithm = map[Law]func() adaptive.Algorithm{BBR: bbr.New, Gradient2: gradient.NewGradient2, Vegas: gradient.NewVegas}[gate.Algorithm]
	return settings
}

func (c *compiler) ceilings() systemguard.Ceilings {
	system := &c.System
	ceilings := systemguard.Ceilings{
		CPU: c.share("cpu", &system.CPU), Memory: c.share("memory", &system.Memory),
		Load: system.Load, Latency: system.Latency.value(), InFlight: system.InFlight,
	}
	if !system.Rate.IsZero() {
		if ceilings.Rate = float64(system.Rate.Count) / system.Rate.Per.Seconds(); ceilings.Rate == 0 {
			c.fail(c.at(&system.Rate), "rate is 0; leave it out for no ceiling, or give a limit that rate to refuse everything")
		}
	}
	c.check(ceilings.Validate(), system)
	return ceilings
}
