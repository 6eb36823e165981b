// Package headroomgrpc puts a headroom.Guard in front of gRPC handlers.
//
// A unary call holds a slot while its handler runs. A stream is admitted once,
// when it opens, and holds a slot only while one of its messages is being
// handled; under overload its messages are delayed, and never dropped.
package headroomgrpc

import (
	"context"
	"errors"
	"hash/maphash"
	"math"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/internal/routename"
	"github.com/headroom/headroom/internal/wire"
)

// ServerOptions returns the options that put guard in front of a server's calls
// and streams. Interceptors that are chained earlier run before the guard.
func ServerOptions(guard *headroom.Guard, options ...Option) []grpc.ServerOption {
	s := newServer(guard, options)
	serverOptions := []grpc.ServerOption{grpc.ChainUnaryInterceptor(s.unary), grpc.ChainStreamInterceptor(s.stream)}
	if s.earlyRefusal {
		serverOptions = append(serverOptions, grpc.InTapHandle(s.tap))
	}
	return serverOptions
}

// UnaryServerInterceptor is the part of ServerOptions for unary calls.
func UnaryServerInterceptor(guard *headroom.Guard, options ...Option) grpc.UnaryServerInterceptor {
	return newServer(guard, options).unary
}

// StreamServerInterceptor is the part of ServerOptions for streams.
func StreamServerInterceptor(guard *headroom.Guard, options ...Option) grpc.StreamServerInterceptor {
	return newServer(guard, options).stream
}

// TapHandle is the part of ServerOptions that WithEarlyRefusal adds, for a
// server that has a tap of its own. It only refuses: the interceptors admit.
func TapHandle(guard *headroom.Guard, options ...Option) tap.ServerInHandle {
	return newServer(guard, options).tap
}

type server struct {
	serverConfig
	guard   *headroom.Guard
	replies replyCache
	// unknown names the methods that reach a grpc.UnknownServiceHandler, which clients can invent.
	unknown routename.Namer
	// handling has a *handlingTime for each stream method.
	handling sync.Map
}

func newServer(guard *headroom.Guard, options []Option) *server {
	if guard == nil {
		panic("headroomgrpc: the guard is nil; pass the one from headroom.New")
	}
	s := &server{guard: guard, replies: replyCache{seed: maphash.MakeSeed()}}
	for _, option := range options {
		option(&s.serverConfig)
	}
	return s
}

func (s *server) unary(ctx context.Context, in any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	method := info.FullMethod
	if s.bypasses(ctx, method) {
		out, err := handler(ctx, in)
		return out, s.statusError(ctx, method, err)
	}
	request := s.describe(ctx, method, method)
	permit, err := s.guard.Acquire(ctx, request)
	if err != nil {
		return nil, s.turnAway(ctx, method, err)
	}
	defer permit.Finish(admit.OutcomeFailed) // in case the handler panics
	request, _ = permit.Checked(request)
	ctx = withPriority(ctx, request.Priority)
	if s.detachable != nil && s.detachable(ctx, method) {
		ctx = &detachableContext{ctx, permit}
	}
	out, err := handler(ctx, in)
	s.finish(ctx, method, permit, err)
	return out, s.statusError(ctx, method, err)
}

// tap takes no slot, because many calls that pass it never reach an interceptor.
func (s *server) tap(ctx context.Context, info *tap.Info) (context.Context, error) {
	method := info.FullMethodName
	if s.bypasses(ctx, method) {
		return ctx, nil
	}
	if refusal := s.guard.RefuseEarly(s.describe(ctx, method, method)); refusal != nil {
		_, err := s.refusalError(ctx, method, refusal)
		return ctx, err
	}
	return ctx, nil
}

func (s *server) bypasses(ctx context.Context, method string) bool {
	return !s.guardProbes && wire.IsGRPCProbe(method) || s.exempt != nil && s.exempt(ctx, method)
}

func (s *server) describe(ctx context.Context, method, defaultRoute string) headroom.Request {
	request := headroom.Request{Attributes: callAttributes{}}
	if s.route != nil {
		request.Route = s.route(ctx, method)
	}
	if request.Route == "" {
		request.Route = defaultRoute
	}
	if s.tenant != nil {
		request.Tenant = s.tenant(ctx, method)
	}
	if s.weight != nil {
		request.Weight = float32(s.weight(ctx, method))
	}
	if s.priority != nil {
		request.Priority = s.priority(ctx, method)
	}
	if s.cost != nil {
		request.Cost = int32(min(max(s.cost(ctx, method), 1), math.MaxInt32))
	}
	return request
}

func (s *server) finish(ctx context.Context, method string, permit headroom.Permit, err error) {
	if err != nil {
		if outcome, marked := admit.Marked(err); marked {
			permit.Finish(outcome)
			return
		}
	}
	switch {
	case errors.Is(err, headroom.ErrRefused):
		permit.Finish(headroom.OutcomeIgnored)
	case s.outcome != nil:
		permit.Finish(s.outcome(ctx, method, err))
	case ctx.Err() != nil:
		permit.Finish(headroom.OutcomeAbandoned)
	default:
		finishByCode(permit, err)
	}
}

func finishByCode(permit headroom.Permit, err error) {
	switch status.Code(err) {
	case codes.DeadlineExceeded, codes.Canceled:
		permit.Finish(headroom.OutcomeAbandoned)
	case codes.OK, codes.Unknown, codes.Internal, codes.Unavailable, codes.DataLoss:
		permit.Done(err)
	default:
		permit.Finish(headroom.OutcomeIgnored) // a healthy "no", such as NotFound
	}
}

// withPriority has the calls that a handler makes inherit its priority.
func withPriority(ctx context.Context, priority headroom.Priority) context.Context {
	if priority == headroom.Normal {
		return ctx
	}
	return client.WithPriority(ctx, priority)
}
