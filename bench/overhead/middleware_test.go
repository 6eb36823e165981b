package overhead

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"google.golang.org/grpc"

	headroomgrpc "github.com/headroom/headroom/middleware/grpc"
	headroomhttp "github.com/headroom/headroom/middleware/http"
)

type discardingWriter struct{ header http.Header }

func (w discardingWriter) Header() http.Header         { return w.header }
func (w discardingWriter) Write(p []byte) (int, error) { return len(p), nil }
func (w discardingWriter) WriteHeader(int)             {}

// BenchmarkHTTP serves empty replies from a ServeMux of 100 routes, in process.
// A middleware's cost is its time less that of "none".
func BenchmarkHTTP(b *testing.B) {
	mux := http.NewServeMux()
	var requests [routeCount]*http.Request
	for i, route := range routeNames() {
		mux.HandleFunc(route, func(http.ResponseWriter, *http.Request) {})
		requests[i] = httptest.NewRequest(http.MethodGet, fmt.Sprintf("/api/resource%d/%d", i, 1000+i), nil)
	}
	run := func(name string, wrap func(*testing.B) http.Handler) {
		b.Run(name, func(b *testing.B) {
			handler, writer := wrap(b), http.ResponseWriter(discardingWriter{http.Header{}})
			// ServeMux writes its match into the request, so each call needs a fresh one.
			request := &http.Request{}
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				*request = *requests[i%routeCount]
				handler.ServeHTTP(writer, request)
			}
		})
	}
	run("none", func(*testing.B) http.Handler { return mux })
	run("headroom", func(b *testing.B) http.Handler { return headroomhttp.Middleware(newGuard(b))(mux) })
	run("headroom-hidden-mux", func(b *testing.B) http.Handler {
		return headroomhttp.Middleware(newGuard(b))(http.HandlerFunc(mux.ServeHTTP))
	})
}

// BenchmarkGRPC is the whole cost of the unary interceptor over 100 methods, in process.
func BenchmarkGRPC(b *testing.B) {
	intercept := headroomgrpc.UnaryServerInterceptor(newGuard(b))
	var methods [routeCount]grpc.UnaryServerInfo
	for i := range methods {
		methods[i].FullMethod = fmt.Sprint("/shop.Orders/Method", i)
	}
	handler := func(_ context.Context, request any) (any, error) { return request, nil }
	ctx := b.Context()
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		if _, err := intercept(ctx, nil, &methods[i%routeCount], handler); err != nil {
			b.Fatal(err)
		}
	}
}
