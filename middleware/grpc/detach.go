package headroomgrpc

import (
	"context"

	"github.com/headroom/headroom"
)

// Detach says that the measured part of a call, or of the message being
// handled, is over: the time so far is its latency, and its slot is free. Call
// it before a long wait that is no sign of overload, as in a long poll.
//
// ctx is the handler's context. Detach reports false, and does nothing, if the
// call is not guarded, or is unary and was not picked by WithDetachable.
func Detach(ctx context.Context) bool {
	call, ok := ctx.Value(detacherKey{}).(interface{ Detach() })
	if ok {
		call.Detach()
	}
	return ok
}

type detacherKey struct{}

// detachableContext is context.WithValue in one allocation.
type detachableContext struct {
	context.Context
	permit headroom.Permit
}

func (c *detachableContext) Detach() { c.permit.Detach() }

func (c *detachableContext) Value(key any) any {
	if key == (detacherKey{}) {
		return c
	}
	return c.Context.Value(key)
}
