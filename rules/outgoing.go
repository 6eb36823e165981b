package rules

import (
	"cmp"
	"strings"

	"github.com/headroom/headroom/client"
)

const otherDependencies = "*"

func (c *compiler) outgoing() {
	if len(c.Outgoing) > 0 && c.provided != nil && c.provided.calls == nil {
		c.fail(c.at(&c.Outgoing), "this program gave the rules no client for outgoing calls; pass rules.WithClient, or remove the section")
	}
	c.next.calls.Default = c.dependency(new(Outgoing))
	c.next.calls.Dependencies = map[string]client.Settings{}
	lines := map[string]int{}
	for i := range c.Outgoing {
		entry := &c.Outgoing[i]
		name, line := entry.Dependency, c.at(&entry.Dependency, entry)
		switch first, repeated := lines[name]; {
		case name == "":
			c.fail(line, `an entry of outgoing has no dependency; add a host, such as dependency: stock:8080, or "*"`)
		case strings.Contains(name, "://"):
			c.fail(line, "the dependency %s has a scheme; write only the host, with its port if the URL has one", quote(name))
		case repeated:
			c.fail(line, "the dependency %s is already set up on line %d; merge the two", quote(name), first)
		case name == otherDependencies:
			c.next.calls.Default = c.dependency(entry)
		default:
			c.next.calls.Dependencies[name] = c.dependency(entry)
		}
		lines[name] = line
	}
}

func (c *compiler) dependency(entry *Outgoing) client.Settings {
	settings := client.Settings{Attempts: entry.Attempts, RetryBudget: c.share("retry_budget", &entry.RetryBudget)}
	c.check(settings.Validate(), entry)
	settings.Gate = c.gate(&entry.Gate)
	usual := c.provided == nil || !c.provided.proxying
	settings.NoThrottle = !*cmp.Or(entry.Throttle, &usual)
	if settings.NoBreaker = !*cmp.Or(entry.Breaker, new(usual || len(entry.Breakers) > 0)); settings.NoBreaker && len(entry.Breakers) > 0 {
		c.fail(c.at(&entry.Breaker), "breaker is false beside breakers; remove one")
	}
	for i := range entry.Breakers {
		settings.Breakers = append(settings.Breakers, c.trip(&entry.Breakers[i], &entry.Breakers[i], ScopeInstance))
	}
	b := c.newTable()
	for i := range entry.Limits {
		c.limit(b, &entry.Limits[i])
	}
	settings.Checks = b.checks()
	return settings
}
