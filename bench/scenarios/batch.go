package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/headroom/headroom/bench/internal/rig"
	"github.com/headroom/headroom/bench/internal/scenario"
	"github.com/headroom/headroom/bench/internal/work"
)

// laneRate is the requests a second that count as one run side by side. When a
// limiter lets clients time out, each request costs the generator a new connection.
const laneRate = 1500

// stagger keeps apart the onsets of runs side by side, each of which opens hundreds of connections.
const stagger = 1500 * time.Millisecond

// job is one run to make.
type job struct {
	pair
	seed uint64
	// forget removes the pair's earlier runs, once.
	forget func() error
}

// lanes is how much of the machine the job takes, out of all.
func (j job) lanes(all int) int64 {
	if j.scenario.NeedsMachine() {
		return int64(all)
	}
	var peak float64
	for _, phase := range j.scenario.Phases {
		peak = max(peak, phase.Rate)
	}
	if j.limiter == rig.Proxy {
		peak *= 2
	}
	return min(int64(math.Ceil(peak/laneRate)), int64(all))
}

// batch makes runs, stores them and shows its progress.
type batch struct {
	machine rig.Rig
	out     string
	start   time.Time

	mu          sync.Mutex
	done, total int
	disturbed   []job
}

func (c *command) runAll(ctx context.Context, pairs []pair) error {
	b := &batch{machine: rig.Rig{CPU: work.MeasureCPU(), Headroom: c.Headroom}, out: c.Out}
	if slices.ContainsFunc(pairs, func(p pair) bool { return p.limiter == rig.Proxy }) {
		if err := b.machine.BuildHeadroom(ctx, c.Out); err != nil {
			return err
		}
	}
	var jobs []job
	for _, p := range pairs {
		forget := sync.OnceValue(func() error { return forgetRuns(c.Out, p) })
		for seed := range c.Seeds {
			jobs = append(jobs, job{p, c.FirstSeed + seed, forget})
		}
	}
	if err := b.run(ctx, jobs, c.Parallel); err != nil || len(b.disturbed) == 0 || !c.Repeat {
		return err
	}
	fmt.Fprintln(os.Stderr, "Repeating the disturbed runs, one at a time.")
	return b.run(ctx, b.disturbed, 1)
}

func (b *batch) run(ctx context.Context, jobs []job, lanes int) error {
	b.start, b.done, b.total, b.disturbed = time.Now(), 0, len(jobs), nil
	fmt.Fprintf(os.Stderr, "runs: %d, about %v\n", len(jobs), estimate(jobs, lanes))
	group, groupCtx := errgroup.WithContext(ctx)
	free := semaphore.NewWeighted(int64(lanes))
	var lastStart time.Time
	for _, j := range jobs {
		if free.Acquire(groupCtx, j.lanes(lanes)) != nil {
			break
		}
		time.Sleep(time.Until(lastStart.Add(min(stagger, j.scenario.Length()/4))))
		lastStart = time.Now()
		group.Go(func() error {
			defer free.Release(j.lanes(lanes))
			run, err := b.machine.Run(groupCtx, j.scenario, j.limiter, j.seed)
			if err != nil {
				return fmt.Errorf("%s with %s: %w", j.scenario.Name, j.limiter, err)
			}
			b.finished(j, run)
			return errors.Join(j.forget(), saveRun(b.out, run))
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

func (b *batch) finished(j job, run *rig.Run) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.done++; run.Disturbed() {
		b.disturbed = append(b.disturbed, j)
	}
	fmt.Fprintf(os.Stderr, "[%d/%d %v] %s, %s, seed %d: score %.3f, refused %.1f%%, generator lag p99 %v%s %s\n",
		b.done, b.total, time.Since(b.start).Round(time.Second), run.Scenario, run.Limiter, run.Seed,
		run.Score.Value(), 100*run.Refused.Value(), run.LagP99.Round(100*time.Microsecond), series{run}.warning(), run.FirstFailure)
}

func estimate(jobs []job, lanes int) time.Duration {
	var sum, longest time.Duration
	for _, j := range jobs {
		length := j.scenario.Length() + scenario.Timeout
		if j.scenario.CPUBound() {
			length += 3 * time.Second
		}
		sum, longest = sum+length*time.Duration(j.lanes(lanes)), max(longest, length)
	}
	return max(longest, sum/time.Duration(lanes)).Round(time.Second)
}
