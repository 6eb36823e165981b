package headroomgrpc

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/internal/wire"
)

// errorDomain is the domain of the ErrorInfo detail in a refusal's status. It
// tells a refusal from gRPC's other uses of the same codes.
const errorDomain = "headroom"

// Status returns the status of a refusal: PermissionDenied for a deny list,
// Unavailable for an open breaker, a feature that is off or a closed guard, and
// ResourceExhausted for anything else. Its details are an ErrorInfo with the
// reason in capitals and, if waiting will help, a RetryInfo.
//
// Handlers behind the interceptors need not call it: they can return the refusal.
func Status(refusal *headroom.Refusal) *status.Status { return newReply(replyKeyOf(refusal)).status }

// turnAway returns the status error for an error from the guard.
func (s *server) turnAway(ctx context.Context, method string, err error) error {
	if errors.Is(err, headroom.ErrRefused) {
		return s.statusError(ctx, method, err)
	}
	return status.FromContextError(err).Err()
}

// statusError gives an error that holds a refusal its status. Others keep theirs.
func (s *server) statusError(ctx context.Context, method string, err error) error {
	if err == nil {
		return nil
	}
	refusal, refused := errors.AsType[*headroom.Refusal](err)
	if !refused {
		return keepMessage(err)
	}
	if _, answered := errors.AsType[*refusalReply](err); answered {
		return err // a second pushback trailer, as from a second guard, would forbid retries
	}
	trailer, err := s.refusalError(ctx, method, refusal)
	if trailer != nil {
		// A header would stop the client from retrying. This fails only if the call is over.
		_ = grpc.SetTrailer(ctx, trailer)
	}
	return err
}

func (s *server) refusalError(ctx context.Context, method string, refusal *headroom.Refusal) (trailer metadata.MD, err error) {
	if s.refuse != nil {
		if err := s.refuse(ctx, method, refusal); err != nil {
			return nil, err
		}
	}
	reply := s.replies.get(replyKeyOf(refusal))
	return reply.trailer, reply
}

// replyKey is all that a client is told of a refusal.
type replyKey struct {
	reason admit.Reason
	delay  time.Duration
}

func replyKeyOf(refusal *headroom.Refusal) replyKey {
	// Rounding up, by a tenth at most, lets refusals share their replies.
	unit := time.Millisecond
	for refusal.RetryAfter/100 >= unit {
		unit *= 10
	}
	return replyKey{refusal.Reason, time.Duration(wire.RetryDelay(refusal, unit)) * unit}
}

// refusalReply is a refusal as gRPC sends it. Outer interceptors can still find
// the *headroom.Refusal in it.
type refusalReply struct {
	key     replyKey
	refusal headroom.Refusal
	status  *status.Status
	trailer metadata.MD
}

func newReply(key replyKey) *refusalReply {
	reply := &refusalReply{key: key, refusal: headroom.Refusal{Reason: key.reason, RetryAfter: key.delay}}
	details := []protoadapt.MessageV1{&errdetails.ErrorInfo{Domain: errorDomain, Reason: strings.ToUpper(string(key.reason))}}
	if key.delay > 0 {
		details = append(details, &errdetails.RetryInfo{RetryDelay: durationpb.New(key.delay)})
		reply.trailer = metadata.Pairs(wire.PushbackKey, strconv.FormatInt(key.delay.Milliseconds(), 10))
	}
	_, code := wire.Status(key.reason)
	reply.status = status.New(codes.Code(code), reply.refusal.Error())
	if detailed, err := reply.status.WithDetails(details...); err == nil {
		reply.status = detailed
	}
	return reply
}

func (r *refusalReply) Error() string              { return r.status.Err().Error() }
func (r *refusalReply) GRPCStatus() *status.Status { return r.status }
func (r *refusalReply) Unwrap() error              { return &r.refusal }
