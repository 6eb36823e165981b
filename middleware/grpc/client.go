package headroomgrpc

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/internal/wire"
)

// DialOptions returns the options that send a connection's calls through calls.
//
// An error that is a refusal, made here or by the server, has its usual status
// and also holds a *headroom.Refusal for errors.As. One that is a healthy
// answer, such as NotFound, is marked as by headroom.Ignore, so no degrade.Fallback
// stands in for it. Health checks and reflection pass untouched.
func DialOptions(calls *client.Client, options ...ClientOption) []grpc.DialOption {
	return []grpc.DialOption{
		grpc.WithChainUnaryInterceptor(UnaryClientInterceptor(calls, options...)),
		grpc.WithChainStreamInterceptor(StreamClientInterceptor(calls, options...)),
	}
}

// UnaryClientInterceptor sends each unary call through calls.
func UnaryClientInterceptor(calls *client.Client, options ...ClientOption) grpc.UnaryClientInterceptor {
	config := newClientConfig(options)
	return func(ctx context.Context, method string, in, out any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, callOptions ...grpc.CallOption) error {
		if wire.IsGRPCProbe(method) {
			return invoke(ctx, method, in, out, conn, callOptions...)
		}
		call := config.describe(ctx, conn, method)
		call.Repeatable = true // asked below, and only of a call that needs repeating
		exchange, err := calls.Begin(ctx, call)
		if err != nil {
			return unsentError(err)
		}
		defer exchange.End()
		ctx = announcePriority(ctx)
		var trailer metadata.MD
		callOptions = append(slices.Clip(callOptions), grpc.Trailer(&trailer))
		for {
			trailer = nil
			err := invoke(ctx, method, in, out, conn, callOptions...)
			result := config.classify(err, trailer)
			answer := result
			answer.Final = result.Final || result.Verdict != client.Succeeded && !config.repeatable(ctx, method)
			if !exchange.Answer(ctx, answer) {
				return markError(err, result)
			}
		}
	}
}

func (c *clientConfig) describe(ctx context.Context, conn *grpc.ClientConn, method string) client.Call {
	target := endpoint(conn.Target())
	call := client.Call{
		Dependency: cmp.Or(c.dependency, target),
		Instance:   target,
		Request:    headroom.Request{Route: method, Attributes: &clientAttributes{target, method}},
	}
	if c.tenant != nil {
		call.Request.Tenant = c.tenant(ctx, method)
	}
	return call
}

// endpoint turns a target such as "dns:///orders:443" into "orders:443".
func endpoint(target string) string {
	if _, rest, hasScheme := strings.Cut(target, "://"); hasScheme {
		if _, path, _ := strings.Cut(rest, "/"); path != "" {
			return path
		}
	}
	return target
}
