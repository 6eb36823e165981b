package headroomgrpc

import (
	"slices"
	"strings"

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
	if reply.Code() == codes.Internal && isMalformedRequest(reply.Message()) {
		return client.Result{Verdict: client.Void}
	}
	return wire.GRPCResult(uint32(reply.Code()), reply.Message(), pushbackOf(reply, trailer))
}

// isMalformedRequest goes by the text, since grpc-go gives these errors no code of
// their own. A user's input, such as a string that is not UTF-8, must not open a breaker that all share.
func isMalformedRequest(message string) bool {
	return slices.ContainsFunc([]string{"grpc: error while marshaling", "header key ", "there is an empty key", "header list size to send"},
		func(prefix string) bool { return strings.HasPrefix(message, prefix) })
}

// pushbackOf reads the wait that a server asked for, in the trailer or else in the status.
func pushbackOf(reply *status.Status, trailer metadata.MD) wire.Pushback {
	if pushback := wire.ParsePushback(trailer[wire.PushbackKey]); pushback.Asked {
		return pushback
	}
	for _, detail := range reply.Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok {
			return wire.Pushback{Asked: true, Wait: max(info.GetRetryDelay().AsDuration(), 0)}
		}
	}
	return wire.Pushback{}
}
