package main

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/bench/internal/rig"
	"github.com/headroom/headroom/bench/internal/scenario"
	"github.com/headroom/headroom/bench/internal/work"
)

// backlog is one run. The bottleneck halves after a third of the jobs and is whole again after two thirds.
type backlog struct {
	// Slots is the pool's size, or 0 if the bottleneck is the CPU, which is halved through GOMAXPROCS.
	Slots  int
	Runner string
	Jobs   int
	Job    time.Duration
	CPU    work.CPU
}

type result struct {
	Took   time.Duration
	Done   int
	Stages []stage
	Events []rig.Event
}

type stage struct {
	// Used is the time for which slots or cores worked, over the time for which they were there.
	Used scenario.Ratio
	// Parallelism is the mean number of jobs started and not finished, over the slots or cores.
	Parallelism float64
}

func (r result) used() float64 {
	var total scenario.Ratio
	for _, s := range r.Stages {
		total.Part, total.Whole = total.Part+s.Used.Part, total.Whole+s.Used.Whole
	}
	return total.Value()
}

func (b backlog) bottleneck() string {
	if b.Slots == 0 {
		return fmt.Sprintf("CPU, %v a job", b.Job)
	}
	return fmt.Sprintf("%d slots, %v a job", b.Slots, b.Job)
}

func (b backlog) run() (result, error) {
	guard, err := headroom.New()
	if err != nil {
		return result{}, err
	}
	start := time.Now()
	m := &meter{jobs: b.Jobs, stageStart: start, changed: start}
	var job func() error
	if b.Slots > 0 {
		pool, dice := work.NewPool(b.Slots), work.NewDice(1)
		m.size, m.resize, m.used = b.Slots, pool.Resize, pool.Used
		job = func() error { return pool.Hold(context.Background(), dice.LogNormal(b.Job, scenario.DefaultSigma)) }
	} else {
		m.size, m.resize = runtime.GOMAXPROCS(0), func(cores int) { runtime.GOMAXPROCS(cores) }
		m.used = func() time.Duration { return time.Duration(m.done) * b.Job }
		job = func() error { b.CPU.Burn(b.Job); return nil }
	}

	var r result
	var listening sync.WaitGroup
	events, _ := guard.Subscribe()
	listening.Go(func() {
		for event := range events {
			r.Events = append(r.Events, rig.Event{At: event.Time.Sub(start), Message: event.Message})
		}
	})
	err = b.drain(guard, m.started, func() error { defer m.finished(); return job() })
	guard.Close()
	listening.Wait()
	r.Took, r.Done, r.Stages = time.Since(start), m.done, m.stages
	return r, err
}

// drain runs every job, and calls started as the runner lets each one go.
func (b backlog) drain(guard *headroom.Guard, started func(), job func() error) error {
	request := headroom.Request{Route: "job"}
	var group interface {
		Go(func() error)
		Wait() error
	}
	switch b.Runner {
	case "wait":
		return b.consume(guard, request, started, job)
	case "group":
		group, _ = guard.Group(context.Background(), request)
	default:
		var limit int
		if _, err := fmt.Sscanf(b.Runner, "errgroup-%d", &limit); err != nil || limit < 1 {
			return fmt.Errorf("no runner is named %q; choose group, wait or errgroup-LIMIT", b.Runner)
		}
		fixed := &errgroup.Group{}
		fixed.SetLimit(limit)
		group = fixed
	}
	for range b.Jobs {
		group.Go(job)
		started()
	}
	return group.Wait()
}

// consume is the shape of a queue's consumers: many goroutines, each of which waits its turn.
func (b backlog) consume(guard *headroom.Guard, request headroom.Request, started func(), job func() error) error {
	const consumerCount = 1000
	var taken atomic.Int64
	var consumers errgroup.Group
	for range consumerCount {
		consumers.Go(func() error {
			for taken.Add(1) <= int64(b.Jobs) {
				permit, err := guard.Wait(context.Background(), request)
				if err != nil {
					return err
				}
				started()
				permit.Done(job())
			}
			return nil
		})
	}
	return consumers.Wait()
}
