package client

import (
	"context"

	"github.com/headroom/headroom/admit"
)

type priorityKey struct{}

// WithPriority returns a context whose calls have a priority and tell it to the
// next service. The server middleware does this for each request that it admits.
func WithPriority(ctx context.Context, priority admit.Priority) context.Context {
	return context.WithValue(ctx, priorityKey{}, priority.Clamp())
}

// PriorityOf returns the priority that WithPriority put in ctx, or Normal.
func PriorityOf(ctx context.Context) admit.Priority {
	priority, _ := ctx.Value(priorityKey{}).(admit.Priority)
	return priority
}

// ParsePriority reads a priority as it travels between services. Any text but
// "critical" and "sheddable" is Normal.
func ParsePriority(text string) admit.Priority {
	for _, priority := range [...]admit.Priority{admit.Critical, admit.Sheddable} {
		if text == priority.String() {
			return priority
		}
	}
	return admit.Normal
}
