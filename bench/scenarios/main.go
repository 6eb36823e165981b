// Command scenarios scores Headroom and its peers on real sockets. See ../README.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/headroom/headroom/bench/internal/limiter"
	"github.com/headroom/headroom/bench/internal/rig"
	"github.com/headroom/headroom/bench/internal/scenario"
)

type command struct {
	Scenarios []string      `short:"s" default:"*" help:"Scenarios to run: names, patterns such as 'cpu-*', or 'light' for all that can run side by side. One of: ${scenarios}."`
	Limiters  []string      `short:"l" default:"none,peers,headroom" help:"Limiters to run: names, patterns or 'peers'. One of: ${limiters}."`
	Shadow    bool          `help:"Add headroom-shadow, to compare its count with what enforcing refuses."`
	Seeds     uint64        `short:"n" default:"1" help:"Runs of each pair. Tables show the median."`
	FirstSeed uint64        `default:"1" help:"The seed of the first run."`
	Scored    time.Duration `short:"t" help:"A shorter scored time, for a quick look."`
	Calm      time.Duration `help:"A shorter calm before it."`
	Parallel  int           `short:"j" default:"4" help:"How many light runs go side by side. One above 1,500 requests a second counts twice."`
	Repeat    bool          `default:"true" negatable:"" help:"Repeat each disturbed run once, alone."`
	Events    bool          `short:"e" help:"Print Headroom's events."`
	Timeline  bool          `help:"Print each run in steps of 100 ms."`
	Plots     bool          `help:"Plot goodput, latency and cap over time, for each scenario chosen."`
	Out       string        `short:"o" default:"results" help:"Directory for runs, table.md and plots. A run replaces earlier ones of its scenario and limiter; the rest stay in the table."`
	Report    bool          `help:"Run nothing; report on the chosen runs that the directory holds."`
	Headroom  string        `placeholder:"PATH" help:"The headroom command, for the limiter 'proxy'. Default: build it."`
}

func main() {
	rig.Main(rig.Serve, &command{},
		kong.Description("Scores Headroom and its peers on real sockets."),
		kong.Vars{"scenarios": strings.Join(scenarioNames(), ", "), "limiters": strings.Join(limiterNames(), ", ")})
}

func scenarioNames() (names []string) {
	for _, s := range scenario.All() {
		names = append(names, s.Name)
	}
	return names
}

func limiterNames() []string { return append(limiter.Names(), rig.Proxy) }

// pair is a scenario and a limiter to run it with.
type pair struct {
	scenario scenario.Scenario
	limiter  string
}

func (c *command) Run(ctx context.Context) error {
	pairs, err := c.pairs()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(runsDirectory(c.Out), 0o750); err != nil {
		return err
	}
	if !c.Report {
		if err := c.runAll(ctx, pairs); err != nil {
			return err
		}
	}
	return c.report(pairs)
}

func (c *command) pairs() (pairs []pair, err error) {
	if c.Seeds < 1 || c.Parallel < 1 || c.Scored < 0 || c.Calm < 0 {
		return nil, errors.New("--seeds and --parallel must be 1 or more, and times cannot be negative")
	}
	if c.Shadow {
		c.Limiters = append(c.Limiters, limiter.Shadow)
	}
	var light []string
	for _, s := range scenario.All() {
		if !s.NeedsMachine() {
			light = append(light, s.Name)
		}
	}
	scenarios, scenarioErr := choose(c.Scenarios, scenarioNames(), "light", light)
	limiters, limiterErr := choose(c.Limiters, limiterNames(), "peers", limiter.Peers())
	for _, s := range scenario.All() {
		for _, name := range limiters {
			if slices.Contains(scenarios, s.Name) && (name != rig.Proxy || !s.GRPC) {
				pairs = append(pairs, pair{s.Resized(c.Calm, c.Scored), name})
			}
		}
	}
	return pairs, errors.Join(scenarioErr, limiterErr)
}

// choose returns the names that match a pattern, or are members of the group if that is named.
func choose(patterns, names []string, group string, members []string) ([]string, error) {
	matches := func(pattern, name string) bool {
		matched, _ := path.Match(pattern, name)
		return matched || pattern == group && slices.Contains(members, name)
	}
	for _, pattern := range patterns {
		if !slices.ContainsFunc(names, func(name string) bool { return matches(pattern, name) }) {
			return nil, fmt.Errorf("%q matches nothing; choose from %s, %s", pattern, group, strings.Join(names, ", "))
		}
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return !slices.ContainsFunc(patterns, func(pattern string) bool { return matches(pattern, name) })
	}), nil
}
