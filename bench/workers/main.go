// Command workers runs a backlog of jobs under Headroom and under errgroup with
// a fixed limit, on a bottleneck that halves and then doubles. See ../README.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/alecthomas/kong"
	"golang.org/x/sync/errgroup"

	"github.com/headroom/headroom/bench/internal/child"
	"github.com/headroom/headroom/bench/internal/markdown"
	"github.com/headroom/headroom/bench/internal/rig"
	"github.com/headroom/headroom/bench/internal/work"
)

type command struct {
	Slots    []int         `short:"s" default:"4,40,400,0" help:"Sizes of the pool. 0 is for jobs that need only CPU."`
	Runners  []string      `short:"r" default:"group,wait,errgroup-40" help:"group (headroom.Group), wait (1,000 consumers that call Guard.Wait) or errgroup-LIMIT."`
	Jobs     int           `default:"100000" help:"The size of the backlog."`
	Job      time.Duration `help:"The mean time of a job. Default: 250µs for each slot, and at least 2ms; on the CPU, 250µs."`
	Parallel int           `short:"j" default:"3" help:"How many runs on a pool go side by side."`
	Events   bool          `short:"e" help:"Print Headroom's events."`
}

func main() {
	rig.Main(serve, &command{}, kong.Description("Runs a backlog of jobs on a bottleneck that halves and then doubles."))
}

func (c *command) Run(ctx context.Context) error {
	if c.Jobs < 3 || c.Parallel < 1 || slices.Contains(c.Slots, 1) || slices.Min(c.Slots) < 0 {
		return errors.New("--jobs must be 3 or more, --parallel 1 or more, and --slots 0, or 2 or more")
	}
	cpu := work.MeasureCPU()
	var backlogs []backlog
	for _, slots := range c.Slots {
		for _, runner := range c.Runners {
			backlogs = append(backlogs, backlog{Slots: slots, Runner: runner, Jobs: c.Jobs, Job: c.jobTime(slots), CPU: cpu})
		}
	}
	results := make([]result, len(backlogs))
	var pooled errgroup.Group
	pooled.SetLimit(c.Parallel)
	for i, b := range backlogs {
		if b.Slots > 0 {
			pooled.Go(func() error { return runInChild(ctx, b, &results[i]) })
		}
	}
	err := pooled.Wait()
	for i, b := range backlogs {
		if b.Slots == 0 && err == nil {
			err = runInChild(ctx, b, &results[i])
		}
	}
	if err == nil {
		c.report(backlogs, results)
	}
	return err
}

func (c *command) jobTime(slots int) time.Duration {
	const unit = 250 * time.Microsecond
	switch {
	case c.Job > 0:
		return c.Job
	case slots == 0:
		return unit
	}
	return max(time.Duration(slots)*unit, 2*time.Millisecond)
}

func runInChild(ctx context.Context, b backlog, r *result) error {
	process, err := child.Start(ctx)
	if err != nil {
		return err
	}
	defer process.Stop()
	if err := process.Ask(b, r); err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "%s, %s: done in %.1f s\n", b.bottleneck(), b.Runner, r.Took.Seconds())
	return nil
}

func serve(parent child.Link) error {
	var b backlog
	if err := parent.Decode(&b); err != nil {
		return err
	}
	r, err := b.run()
	if err != nil {
		return err
	}
	return parent.Encode(r)
}

func (c *command) report(backlogs []backlog, results []result) {
	rows := [][]string{{"bottleneck", "runner", "seconds", "dropped", "capacity used", "by stage", "parallelism / ideal, by stage"}}
	for i, r := range results {
		b, stages := backlogs[i], r.Stages
		rows = append(rows, []string{
			b.bottleneck(), b.Runner, fmt.Sprintf("%.1f", r.Took.Seconds()), fmt.Sprint(b.Jobs - r.Done),
			fmt.Sprintf("%.2f", r.used()),
			fmt.Sprintf("%.2f %.2f %.2f", stages[0].Used.Value(), stages[1].Used.Value(), stages[2].Used.Value()),
			fmt.Sprintf("%.2f %.2f %.2f", stages[0].Parallelism, stages[1].Parallelism, stages[2].Parallelism),
		})
		if c.Events {
			fmt.Printf("== %s, %s\n", b.bottleneck(), b.Runner)
			for _, event := range r.Events {
				fmt.Printf("%7.3f %s\n", event.At.Seconds(), event.Message)
			}
		}
	}
	fmt.Print(markdown.Table(rows))
}
