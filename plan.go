package headroom

import (
	"context"
	"slices"

	"github.com/headroom/headroom/admit"
)

// plan is the immutable state that the request path reads.
type plan struct {
	mode      Mode
	closed    bool
	checks    []Check
	observers []*func(context.Context, admit.Decision)
	// replaced is closed once another plan is in force.
	replaced chan struct{}
}

func (g *Guard) replan(change func(*plan)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	next := *g.plan.Load()
	next.replaced = make(chan struct{})
	change(&next)
	close(g.plan.Swap(&next).replaced)
}

// with and without copy, because readers use the old list with no lock.
func with[T any](list []*T, item *T) []*T { return append(slices.Clip(list), item) }

func without[T any](list []*T, item *T) []*T {
	return slices.DeleteFunc(slices.Clone(list), func(other *T) bool { return other == item })
}
