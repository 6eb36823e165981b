package headroomgrpc

import (
	"cmp"
	"errors"
	"time"

	"google.golang.org/grpc/status"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/client"
)

// unsentError gives a status to the error of a call that never started.
func unsentError(err error) error {
	if refusal, refused := errors.AsType[*headroom.Refusal](err); refused {
		return &refusedError{refusal: refusal}
	}
	return status.FromContextError(err).Err()
}

// markError lets errors.As find what a call's error means, and keeps its status.
func markError(err error, result client.Result) error {
	switch {
	case err == nil:
		return nil
	case result.Verdict == client.Answered:
		return &markedStatus{headroom.Ignore(err), status.Convert(err)}
	case result.Verdict != client.PushedBack:
		return err
	}
	refusal := &headroom.Refusal{Reason: admit.ReasonDownstream}
	if !result.Final {
		refusal.RetryAfter = cmp.Or(result.RetryAfter, time.Second)
	}
	return &refusedError{refusal: refusal, reply: err}
}

// refusedError is a refusal and a status at once.
type refusedError struct {
	refusal *headroom.Refusal
	// reply is the server's error, or nil if the call was refused here.
	reply error
}

func (e *refusedError) Error() string {
	if e.reply != nil {
		return e.reply.Error()
	}
	return e.refusal.Error()
}

func (e *refusedError) GRPCStatus() *status.Status {
	if e.reply != nil {
		return status.Convert(e.reply)
	}
	return Status(e.refusal)
}

func (e *refusedError) Unwrap() error        { return e.refusal }
func (e *refusedError) Is(target error) bool { return errors.Is(e.reply, target) }
