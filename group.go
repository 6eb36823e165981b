package headroom

import (
	"context"
	"sync"
)

// Group runs jobs as errgroup.Group does, under a limit that finds itself.
type Group struct {
	guard   *Guard
	request Request
	ctx     context.Context
	cancel  context.CancelCauseFunc
	jobs    sync.WaitGroup

	failOnce sync.Once
	err      error
}

// Group returns a group whose jobs each wait for a permit for request, as by
// Wait, and a context that is cancelled by the first error or by Group.Wait.
func (g *Guard) Group(ctx context.Context, request Request) (*Group, context.Context) {
	ctx, cancel := context.WithCancelCause(ctx)
	return &Group{guard: g, request: request, ctx: ctx, cancel: cancel}, ctx
}

// Go blocks until there is room, then runs job in a new goroutine. Once the
// group's context is cancelled it starts nothing, and Wait returns an error.
func (g *Group) Go(job func() error) {
	permit, err := g.guard.Wait(g.ctx, g.request)
	if err != nil {
		g.fail(err)
		return
	}
	g.jobs.Go(func() {
		if err := permit.run(g.ctx, func(context.Context) error { return job() }); err != nil {
			g.fail(err)
		}
	})
}

// Wait waits for the jobs that were started and returns the first error.
func (g *Group) Wait() error {
	g.jobs.Wait()
	g.cancel(g.err)
	return g.err
}

func (g *Group) fail(err error) {
	g.failOnce.Do(func() {
		g.err = err
		g.cancel(err)
	})
}
