package overhead

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/bench/internal/rig"
	headroomgrpc "github.com/headroom/headroom/middleware/grpc"
	headroomhttp "github.com/headroom/headroom/middleware/http"
)

// refusingGuard refuses at once. A full cap would first make a lone caller wait, which costs time but no CPU.
func refusingGuard(b *testing.B) *headroom.Guard {
	refusal := &headroom.Refusal{Reason: admit.ReasonOverload, Rule: "group-1", RetryAfter: time.Second}
	return newGuard(b, headroom.WithChecks(headroom.CheckFunc(func(context.Context, *headroom.Admission) *headroom.Refusal {
		return refusal
	})))
}

// BenchmarkRefusalHTTP compares a refusal with an unguarded empty 200, over a
// socket. The client parses nothing, so that its time does not dilute the ratio.
func BenchmarkRefusalHTTP(b *testing.B) {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /orders", func(http.ResponseWriter, *http.Request) {})
	run := func(b *testing.B, handler http.Handler, wantStatus int) {
		server := httptest.NewServer(handler)
		defer server.Close()
		conn, err := net.Dial("tcp", server.Listener.Addr().String())
		if err != nil {
			b.Fatal(err)
		}
		defer conn.Close()
		request, reply := []byte("GET /orders HTTP/1.1\r\nHost: shop\r\n\r\n"), make([]byte, 4096)
		want := fmt.Appendf(nil, "HTTP/1.1 %d", wantStatus)
		b.ReportAllocs()
		for b.Loop() {
			conn.Write(request)
			if n, err := conn.Read(reply); !bytes.HasPrefix(reply[:n], want) {
				b.Fatalf("got %q, %v; want %s", reply[:n], err, want)
			}
		}
	}
	b.Run("empty-200", func(b *testing.B) { run(b, mux, http.StatusOK) })
	b.Run("refusal", func(b *testing.B) {
		run(b, headroomhttp.Middleware(refusingGuard(b))(mux), http.StatusTooManyRequests)
	})
}

// BenchmarkRefusalGRPC compares a refusal with an unguarded empty reply, over a socket, client included.
func BenchmarkRefusalGRPC(b *testing.B) {
	run := func(b *testing.B, want codes.Code, options ...grpc.ServerOption) {
		listener, err := net.Listen("tcp", rig.Loopback)
		if err != nil {
			b.Fatal(err)
		}
		server := grpc.NewServer(options...)
		server.RegisterService(&grpc.ServiceDesc{
			ServiceName: rig.GRPCService,
			Methods:     []grpc.MethodDesc{rig.UnaryMethod("Get", func(context.Context) error { return nil })},
		}, nil)
		go server.Serve(listener)
		defer server.Stop()
		conn, err := rig.DialGRPC(listener.Addr().String())
		if err != nil {
			b.Fatal(err)
		}
		defer conn.Close()
		method := rig.FullMethod("Get")
		b.ReportAllocs()
		for b.Loop() {
			if err := conn.Invoke(b.Context(), method, &emptypb.Empty{}, &emptypb.Empty{}); status.Code(err) != want {
				b.Fatalf("got %v, want %v", err, want)
			}
		}
	}
	b.Run("empty-reply", func(b *testing.B) { run(b, codes.OK) })
	b.Run("refusal", func(b *testing.B) {
		run(b, codes.ResourceExhausted, headroomgrpc.ServerOptions(refusingGuard(b))...)
	})
}
