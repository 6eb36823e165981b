// Package headroomgrpc puts a headroom.Guard in front of gRPC handlers.
package headroomgrpc

import (
	"context"
	"errors"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/headroom/headroom"
)

// ServerOptions returns the options that put guard in front of a server's calls.
func ServerOptions(guard *headroom.Guard, options ...Option) []grpc.ServerOption {
	return []grpc.ServerOption{grpc.ChainUnaryInterceptor(UnaryServerInterceptor(guard, options...))}
}

// UnaryServerInterceptor admits each unary call through guard.
func UnaryServerInterceptor(guard *headroom.Guard, options ...Option) grpc.UnaryServerInterceptor {
	var c serverConfig
	for _, option := range options {
		option(&c)
	}
	return func(ctx context.Context, in any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
		method := info.FullMethod
		if c.exempt != nil && c.exempt(ctx, method) {
			return handler(ctx, in)
		}
		request := headroom.Request{Route: method}
		if c.route != nil {
			request.Route = c.route(ctx, method)
		}
		if c.tenant != nil {
			request.Tenant = c.tenant(ctx, method)
		}
		if c.priority != nil {
			request.Priority = c.priority(ctx, method)
		}
		permit, err := guard.Acquire(ctx, request)
		if errors.Is(err, headroom.ErrRefused) {
			return nil, status.Error(codes.ResourceExhausted, err.Error())
		} else if err != nil {
			return nil, status.FromContextError(err).Err()
		}
		defer permit.Finish(headroom.OutcomeIgnored)
		out, err := handler(ctx, in)
		permit.Done(err)
		return out, err
	}
}
