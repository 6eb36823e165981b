package headroomhttp_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/headroom/headroom/internal/guardtest"
	headroomhttp "github.com/headroom/headroom/middleware/http"
)

func shopMux() *http.ServeMux {
	admin := http.NewServeMux()
	admin.HandleFunc("GET /admin/stats", answerOK)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /users/{name}", answerOK)
	mux.HandleFunc("POST /orders", answerOK)
	mux.HandleFunc("/static/", answerOK)
	mux.Handle("/admin/", admin)
	return mux
}

func hideMux(mux *http.ServeMux) http.Handler { return http.HandlerFunc(mux.ServeHTTP) }

func TestRoutesAreTheMuxsPatterns(t *testing.T) {
	guard := guardtest.New(t)
	s := startSite(t, false, headroomhttp.Middleware(guard)(shopMux()))
	for _, line := range []string{"GET /users/ada", "HEAD /users/bob", "POST /orders", "BREW /orders", "GET /junk", "GET /static/a.css", "GET /admin/stats", "CONNECT /static"} {
		s.fetch(line)
	}
	want := []string{"/static/", "CONNECT", "GET /admin/stats", "GET /users/{name}", "POST /orders", "unmatched"}
	if got := guardtest.RouteNames(guard); !slices.Equal(got, want) {
		t.Errorf("routes are %q", got)
	}
}

func TestHandlersSeeWhatTheBareMuxGivesThem(t *testing.T) {
	show := func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Pattern, "|", r.PathValue("name")) }
	admin, mux := http.NewServeMux(), http.NewServeMux()
	admin.HandleFunc("GET /teams/red/stats", show)
	mux.Handle("/teams/{name}/", admin)
	for _, pattern := range []string{"GET /users/{name}", "GET /users/me", "/static/", "/{$}"} {
		mux.HandleFunc(pattern, show)
	}
	guarded := headroomhttp.Middleware(guardtest.New(t))(mux)
	for _, line := range []string{
		"GET /users/a%2Fb", "GET /users/me", "PUT /users/me", "GET /static", "GET /static//a", "GET /static/a",
		"GET /", "GET /junk", "GET /teams/red/stats", "GET /teams/red/junk", "OPTIONS *",
	} {
		answer := func(handler http.Handler) string {
			method, target, _ := strings.Cut(line, " ")
			w, r := httptest.NewRecorder(), httptest.NewRequest(method, target, nil)
			handler.ServeHTTP(w, r)
			return fmt.Sprint(w.Code, w.Header(), w.Body, r.Pattern)
		}
		if got, want := answer(guarded), answer(mux); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestMiddlewareInsideAMux(t *testing.T) {
	guard := guardtest.New(t)
	guarded := headroomhttp.Middleware(guard)(http.HandlerFunc(answerOK))
	mux := http.NewServeMux()
	mux.Handle("GET /users/{name}", guarded)
	mux.Handle("/api/", guarded)
	mux.Handle("/v2/{rest...}", guarded)
	s := startSite(t, false, mux)
	s.fetch("GET /users/ada")
	s.fetch("GET /v2/carts")
	s.fetch("GET /api/carts/7")
	if got := guardtest.RouteNames(guard); !slices.Equal(got, []string{"GET /api/carts/{id}", "GET /users/{name}", "GET /v2/carts"}) {
		t.Errorf("routes are %q", got)
	}
}

func TestJunkPathsNeitherGrowNorHideRoutes(t *testing.T) {
	for name, handler := range map[string]http.Handler{"mux": shopMux(), "hidden mux": hideMux(shopMux())} {
		t.Run(name, func(t *testing.T) {
			guard := guardtest.New(t)
			guarded := headroomhttp.Middleware(guard)(handler)
			request := httptest.NewRequest("GET", "/", nil)
			for i := range 20_000 {
				junk := strconv.FormatInt(int64(i), 36) + "x"
				for _, line := range [][2]string{{"GET", fmt.Sprint("/users/", i)}, {"GET", "/users/" + junk}, {"X" + junk, "/" + junk}} {
					request.Method, request.URL.Path, request.Pattern = line[0], line[1], ""
					guarded.ServeHTTP(httptest.NewRecorder(), request)
				}
			}
			s := startSite(t, false, guarded)
			s.fetch("POST /orders")
			s.fetch("POST /orders")
			if names := guardtest.RouteNames(guard); len(names) > 250 || !slices.Contains(names, "POST /orders") {
				t.Errorf("%d routes: %.500s", len(names), fmt.Sprint(names))
			}
		})
	}
}
