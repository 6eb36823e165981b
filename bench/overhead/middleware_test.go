package overhead

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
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
	for _, shape := range []struct{ name, method, tail, body string }{
		{"fixed", http.MethodGet, "all", ""},
		{"wildcard", http.MethodGet, "{id}", ""},
		{"fixed-with-body", http.MethodPost, "all", "{}"},
		{"wildcard-with-body", http.MethodPost, "{id}", "{}"},
	} {
		mux := http.NewServeMux()
		var requests [routeCount]*http.Request
		for i := range requests {
			path := fmt.Sprintf("/api/resource%d/%s", i, shape.tail)
			mux.HandleFunc(shape.method+" "+path, func(http.ResponseWriter, *http.Request) {})
			requests[i] = httptest.NewRequest(shape.method, strings.Replace(path, "{id}", fmt.Sprint(1000+i), 1), strings.NewReader(shape.body))
		}
		run := func(name string, handler http.Handler) {
			b.Run(shape.name+"/"+name, func(b *testing.B) {
				writer := http.ResponseWriter(discardingWriter{http.Header{}})
				// ServeMux writes its match into the request, so each call needs a fresh one.
				request := &http.Request{}
				b.ReportAllocs()
				for i := 0; b.Loop(); i++ {
					*request = *requests[i%routeCount]
					handler.ServeHTTP(writer, request)
				}
			})
		}
		run("none", mux)
		run("headroom", headroomhttp.Middleware(newGuard(b))(mux))
		run("headroom-hidden-mux", headroomhttp.Middleware(newGuard(b))(http.HandlerFunc(mux.ServeHTTP)))
	}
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
