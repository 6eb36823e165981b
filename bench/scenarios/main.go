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
	"sync"
	"time"

	"github.com/alecthomas/kong"
	"golang.org/x/sync/errgroup"

	"github.com/headroom/headroom/bench/internal/limiter"
	"github.com/headroom/headroom/bench/internal/rig"
	"github.com/headroom/headroom/bench/internal/scenario"
	"github.com/headroom/headroom/bench/internal/work"
)

type command struct {
	Scenarios []string      `short:"s" default:"*" help:"Scenarios to run: names, patterns such as 'cpu-*', or 'light' for all that can run side by side. One of: ${scenarios}."`
	Limiters  []string      `short:"l" default:"none,peers,headroom" help:"Limiters to run: names, patterns or 'peers'. One of: ${limiters}."`
	Shadow    bool          `help:"Add headroom-shadow, to compare its count with what enforcing refuses."`
	Seeds     uint64        `short:"n" default:"1" help:"Runs of each pair. Tables show the median."`
	FirstSeed uint64        `default:"1" help:"The seed of the first run."`
	Scored    time.Duration `short:"t" help:"A shorter scored time, for a quick look."`
	Calm      time.Duration `help:"A shorter calm before it."`
	Parallel  int           `short:"j" default:"4" help:"How many light runs go side by side."`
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

func (c *command) runAll(ctx context.Context, pairs []pair) error {
	machine := rig.Rig{CPU: work.MeasureCPU(), Headroom: c.Headroom}
	if slices.ContainsFunc(pairs, func(p pair) bool { return p.limiter == rig.Proxy }) {
		if err := machine.BuildHeadroom(ctx, c.Out); err != nil {
			return err
		}
	}
	progress := progress{total: len(pairs) * int(c.Seeds), start: time.Now()}
	fmt.Fprintf(os.Stderr, "runs: %d, about %v\n", progress.total, c.estimate(pairs))
	for _, alone := range []bool{false, true} {
		group, ctx := errgroup.WithContext(ctx)
		if group.SetLimit(c.Parallel); alone {
			group.SetLimit(1)
		}
		for _, p := range pairs {
			if p.scenario.NeedsMachine() != alone {
				continue
			}
			forget := sync.OnceValue(func() error { return forgetRuns(c.Out, p) })
			for seed := range c.Seeds {
				group.Go(func() error {
					run, err := machine.Run(ctx, p.scenario, p.limiter, c.FirstSeed+seed)
					if err != nil {
						return fmt.Errorf("%s with %s: %w", p.scenario.Name, p.limiter, err)
					}
					progress.finished(run)
					return errors.Join(forget(), saveRun(c.Out, run))
				})
			}
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	return nil
}

func (c *command) estimate(pairs []pair) time.Duration {
	var alone, light, longest time.Duration
	for _, p := range pairs {
		length := p.scenario.Length() + scenario.Timeout
		if p.scenario.NeedsMachine() {
			alone += length + 3*time.Second
		} else {
			light, longest = light+length, max(longest, length)
		}
	}
	seeds := time.Duration(c.Seeds)
	return (alone*seeds + max(longest, light*seeds/time.Duration(c.Parallel))).Round(time.Second)
}

type progress struct {
	mu          sync.Mutex
	done, total int
	start       time.Time
}

func (p *progress) finished(run *rig.Run) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done++
	fmt.Fprintf(os.Stderr, "[%d/%d %v] %s, %s, seed %d: score %.3f, refused %.1f%%, generator lag p99 %v %s\n",
		p.done, p.total, time.Since(p.start).Round(time.Second), run.Scenario, run.Limiter, run.Seed,
		run.Score.Value(), 100*run.Refused.Value(), run.LagP99.Round(100*time.Microsecond), run.FirstFailure)
}
