package headroomgrpc

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/internal/wire"
)

// DefaultResult is what an attempt says about its dependency. ResourceExhausted,
// or Unavailable with a retry delay, is pushback; a bare Unavailable is
// client.Unavailable; Unknown, Internal and DataLoss are failures; any other
// code, and a message that is too large, is healthy. A request that cannot be
// encoded says nothing.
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
	case code == codes.Internal && isMalformedRequest(reply.Message()):
		result.Verdict = client.Void
	case code == codes.Unknown, code == codes.Internal, code == codes.DataLoss:
		result.Verdict, result.Final = client.Failed, result.Final || code == codes.DataLoss
	case code == codes.ResourceExhausted && !wire.IsOversized(reply.Message()), code == codes.Unavailable && asked:
		result.Verdict = client.PushedBack
	case code == codes.Unavailable:
		result.Verdict = client.Unavailable
	default:
		result.Verdict = client.Answered
	}
	return result
}

// isMalformedRequest goes by the text, since grpc-go gives these errors no code of
// their own. A user's input, such as a string that is not UTF-8, must not open a breaker that all share.
func isMalformedRequest(message string) bool {
	return slices.ContainsFunc([]string{"grpc: error while marshaling", "header key ", "there is an empty key", "header list size to send"},
		func(prefix string) bool { return strings.HasPrefix(message, prefix) })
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
