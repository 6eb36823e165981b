package main

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/failsafe-go/failsafe-go/budget"
	"github.com/failsafe-go/failsafe-go/circuitbreaker"
	"github.com/failsafe-go/failsafe-go/failsafegrpc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/headroom/headroom/client"
	headroomgrpc "github.com/headroom/headroom/middleware/grpc"
)

// A canned reply shows the time of the protection alone, and a socket what part of a call that is.

func withDeadline(b *testing.B) context.Context {
	ctx, cancel := context.WithTimeout(b.Context(), time.Hour)
	b.Cleanup(cancel)
	return ctx
}

func BenchmarkHTTP(b *testing.B) {
	fetch := func(name, url string, base http.RoundTripper) {
		request := must(http.NewRequestWithContext(withDeadline(b), http.MethodGet, url+"/items/42", nil))
		for _, stack := range stacks() {
			transport := stack.transport(base, attempts)
			parallel(b, name+"/"+stack.name, func() bool {
				response, err := transport.RoundTrip(request)
				if err != nil {
					return false
				}
				_, _ = io.Copy(io.Discard, response.Body)
				return response.Body.Close() == nil
			})
		}
	}
	fetch("canned", "http://stock.test", roundTripFunc(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader("12"))}, nil
	}))
	for _, size := range []int{100, 1 << 20} {
		body := make([]byte, size)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(body) }))
		fetch("socket-"+strconv.Itoa(size), server.URL, server.Client().Transport)
		server.Close()
	}
}

func BenchmarkGRPC(b *testing.B) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		if err := stream.RecvMsg(new(emptypb.Empty)); err != nil {
			return err
		}
		return stream.SendMsg(new(emptypb.Empty))
	}))
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	conn := must(grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials())))
	defer conn.Close()

	ctx := withDeadline(b)
	for name, invoke := range map[string]grpc.UnaryInvoker{
		"canned": func(context.Context, string, any, any, *grpc.ClientConn, ...grpc.CallOption) error { return nil },
		"socket": func(ctx context.Context, method string, in, out any, conn *grpc.ClientConn, options ...grpc.CallOption) error {
			return conn.Invoke(ctx, method, in, out, options...)
		},
	} {
		for stack, intercept := range interceptors(b) {
			parallel(b, name+"/"+stack, func() bool {
				return intercept(ctx, "/shop.Stock/Left", new(emptypb.Empty), new(emptypb.Empty), conn, invoke) == nil
			})
		}
	}
}

func interceptors(b *testing.B) map[string]grpc.UnaryClientInterceptor {
	return map[string]grpc.UnaryClientInterceptor{
		"no protection": func(ctx context.Context, method string, in, out any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
			return invoke(ctx, method, in, out, conn, options...)
		},
		"failsafe-go": failsafegrpc.NewUnaryClientInterceptor(
			failsafegrpc.NewRetryPolicyBuilder[*emptypb.Empty]().WithMaxAttempts(attempts).WithBudget(budget.New()).Build(),
			circuitbreaker.NewWithDefaults[*emptypb.Empty]()),
		"Headroom": headroomgrpc.UnaryClientInterceptor(client.New(newGuard(b), client.WithAttempts(attempts))),
	}
}
