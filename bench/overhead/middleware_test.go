package overhead

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"google.golang.org/grpc"

	"github.com/headroom/headroom"
	headroomgrpc "github.com/headroom/headroom/middleware/grpc"
	headroomhttp "github.com/headroom/headroom/middleware/http"
)

type discardingWriter struct{ header http.Header }

func (w discardingWriter) Header() http.Header         { return w.header }
func (w discardingWriter) Write(p []byte) (int, error) { return len(p), nil }
func (w discardingWriter) WriteHeader(int)             {}

// BenchmarkHTTP serves empty replies from a ServeMux, in process. A middleware's
// cost is its time less that of "none". Each wildcard takes 50,000 values in turn.
func BenchmarkHTTP(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	number := func() string { return fmt.Sprint(random.IntN(1e7)) }
	uuid := func() string {
		return fmt.Sprintf("%08x-%04x-4000-8000-%012x", random.Uint32(), random.IntN(1<<16), random.Int64N(1<<48))
	}
	word := func() string {
		letters := make([]byte, 8)
		for i := range letters {
			letters[i] = byte('a' + random.IntN(26))
		}
		return string(letters)
	}
	for _, site := range []httpSite{
		{name: "fixed", routes: 100, method: http.MethodGet, tail: "all"},
		{name: "fixed-with-body", routes: 100, method: http.MethodPost, tail: "all", body: "{}"},
		{name: "number", routes: 100, method: http.MethodGet, tail: "{id}", value: number},
		{name: "number-with-body", routes: 100, method: http.MethodPost, tail: "{id}", value: number, body: "{}"},
		{name: "number-5-routes", routes: 5, method: http.MethodGet, tail: "{id}", value: number},
		{name: "number-1000-routes", routes: 1000, method: http.MethodGet, tail: "{id}", value: number},
		{name: "two-uuids", routes: 100, method: http.MethodGet, tail: "{id}/parts/{part}", value: uuid},
		{name: "word", routes: 100, method: http.MethodGet, tail: "{id}", value: word},
	} {
		mux, paths := site.build()
		run := func(name string, handler http.Handler) {
			b.Run(site.name+"/"+name, func(b *testing.B) {
				writer := http.ResponseWriter(discardingWriter{http.Header{}})
				// ServeMux writes its match into the request, so each call needs a fresh one.
				request, fresh := &http.Request{}, httptest.NewRequest(site.method, "/", strings.NewReader(site.body))
				b.ReportAllocs()
				for i := 0; b.Loop(); i++ {
					*request = *fresh
					request.URL.Path = paths[i%len(paths)]
					handler.ServeHTTP(writer, request)
				}
			})
		}
		admitAll := headroom.CheckFunc(func(context.Context, *headroom.Admission) *headroom.Refusal { return nil })
		run("none", mux)
		run("headroom", headroomhttp.Middleware(newGuard(b))(mux))
		run("headroom-with-check", headroomhttp.Middleware(newGuard(b, headroom.WithChecks(admitAll)))(mux))
		run("headroom-hidden-mux", headroomhttp.Middleware(newGuard(b))(http.HandlerFunc(mux.ServeHTTP)))
	}
}

// httpSite has patterns that end in tail, and fills their wildcards from value.
type httpSite struct {
	name, method, tail, body string
	routes                   int
	value                    func() string
}

func (s httpSite) build() (mux *http.ServeMux, paths []string) {
	mux, wildcard := http.NewServeMux(), regexp.MustCompile(`{\w+}`)
	for i := range 50_000 {
		path := fmt.Sprintf("/api/resource%d/%s", i%s.routes, s.tail)
		if i < s.routes {
			mux.HandleFunc(s.method+" "+path, func(http.ResponseWriter, *http.Request) {})
		}
		paths = append(paths, wildcard.ReplaceAllStringFunc(path, func(string) string { return s.value() }))
	}
	return mux, paths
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
