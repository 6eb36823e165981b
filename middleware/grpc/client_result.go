package headroomgrpc

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/client"
)

// DefaultResult is what an attempt says about its dependency. ResourceExhausted,
// or Unavailable with a retry delay, is pushback; a bare Unavailable is
// client.Unavailable; Unknown, Internal and DataLoss are failures; any other
// code, and a message that is too large, is healthy.
func DefaultResult(err error, trailer metadata.MD) client.Result {
	if err == nil {
		return client.Result{Verdict: client.Succeeded}
	}
	reply, hasStatus := status.FromError(err)
	if !hasStatus {
		return client.Classify(err)
	}
	result, asked := pushbackOf(reply, trailer)
	switch code := reply.Code(); {
	case code == codes.Canceled, code == codes.DeadlineExceeded:
		result.Verdict, result.TimedOut = client.Abandoned, code == codes.DeadlineExceeded
	case code == codes.Unknown, code == codes.Internal, code == codes.DataLoss:
		result.Verdict, result.Final = client.Failed, result.Final || code == codes.DataLoss
	case code == codes.ResourceExhausted && !strings.Contains(reply.Message(), "larger than max"), code == codes.Unavailable && asked:
		result.Verdict = client.PushedBack
	case code == codes.Unavailable:
		result.Verdict = client.Unavailable
	default:
		result.Verdict = client.Answered
	}
	return result
}

// pushbackOf reads the wait that a server asked for. As gRFC A6 has it, a
// pushback that is negative, malformed or repeated forbids a retry.
func pushbackOf(reply *status.Status, trailer metadata.MD) (result client.Result, asked bool) {
	if values := trailer[pushbackKey]; len(values) > 0 {
		milliseconds, err := strconv.ParseInt(values[0], 10, 64)
		if err != nil || milliseconds < 0 || len(values) > 1 {
			return client.Result{Final: true}, true
		}
		return client.Result{RetryAfter: time.Duration(min(milliseconds, math.MaxInt32)) * time.Millisecond}, true
	}
	for _, detail := range reply.Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok {
			return client.Result{RetryAfter: max(info.GetRetryDelay().AsDuration(), 0)}, true
		}
	}
	return result, false
}

// CallError readies a call's error for a degrade.Fallback: one that is a healthy
// answer, such as NotFound or PermissionDenied, is wrapped by headroom.Ignore so
// that no cached value stands in for it. Any other is returned as it is.
func CallError(err error) error {
	if DefaultResult(err, nil).Verdict == client.Answered {
		return headroom.Ignore(err)
	}
	return err
}

func markPushback(err error, result client.Result) error {
	if err == nil || result.Verdict != client.PushedBack {
		return err
	}
	refusal := &headroom.Refusal{Reason: admit.ReasonDownstream}
	if !result.Final {
		refusal.RetryAfter = result.RetryAfter
		if refusal.RetryAfter == 0 {
			refusal.RetryAfter = time.Second
		}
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
