package soak

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/headroom/headroom/degrade"
	headroomhttp "github.com/headroom/headroom/middleware/http"
)

// serveHTTP returns the address of the service's HTTP server, which also speaks HTTP/2.
func (s *service) serveHTTP(t *testing.T, stock *stock) string {
	mux := http.NewServeMux()
	handle := func(pattern string, handler http.HandlerFunc) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			s.ledger.of(pattern).ran.Add(1)
			handler(w, r)
		})
	}
	query := func(w http.ResponseWriter, r *http.Request) {
		if _, err := io.Copy(io.Discard, r.Body); cmp.Or(err, s.query(r.Context())) != nil {
			w.WriteHeader(http.StatusGatewayTimeout)
		}
	}
	for _, pattern := range []string{"GET /orders/{id}", "POST /orders", "GET /search", "GET /suggestions", "POST /uploads"} {
		handle(pattern, query)
	}
	handle("GET /partner", func(http.ResponseWriter, *http.Request) {})
	handle("GET /panic", func(w http.ResponseWriter, r *http.Request) {
		query(w, r)
		panic("on purpose")
	})
	handle("GET /events", func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	handle("GET /stock/{id}", s.showStock(t, stock))

	guarded := headroomhttp.Middleware(s.guard, headroomhttp.WithRateLimitHeaders())(mux)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, pattern := mux.Handler(r)
		s.ledger.of(pattern).arrived.Add(1)
		guarded.ServeHTTP(w, r)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)
	return server.URL
}

// stock is a dependency that can be broken.
type stock struct {
	url       string
	transport http.Transport
	broken    atomic.Bool
}

func newStock(t *testing.T) *stock {
	s := new(stock)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if s.broken.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
		fmt.Fprint(w, "7 left")
	}))
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func (s *service) showStock(t *testing.T, stock *stock) http.HandlerFunc {
	lastKnown, err := degrade.NewFallback(s.guard, degrade.FallbackSettings[[]byte]{Name: "stock", CacheSize: 100})
	must(t, err)
	caller := &http.Client{Transport: headroomhttp.Transport(s.calls, &stock.transport)}
	return func(w http.ResponseWriter, r *http.Request) {
		answer, err := lastKnown.Do(r.Context(), degrade.Public(r.PathValue("id")), func(ctx context.Context) ([]byte, error) {
			request, _ := http.NewRequestWithContext(ctx, http.MethodGet, stock.url, nil)
			reply, err := caller.Do(request)
			if err != nil {
				return nil, err
			}
			defer reply.Body.Close()
			body, err := io.ReadAll(reply.Body)
			return body, cmp.Or(err, headroomhttp.ResponseError(reply))
		})
		if err != nil {
			headroomhttp.WriteError(w, r, err)
			return
		}
		w.Write(answer.Value)
	}
}
