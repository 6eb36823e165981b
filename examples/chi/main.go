// Command chi guards a chi router, whose patterns become the routes.
//
//	go run ./chi
//	curl localhost:8080/users/ada
package main

import (
	"fmt"
	"net/http"

	"github.com/go-chi/chi/v5"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/examples/internal/serve"
	headroomhttp "github.com/headroom/headroom/middleware/http"
)

func main() { serve.Main(newHandler) }

func newHandler(guard *headroom.Guard) http.Handler {
	router := chi.NewRouter()
	// Middleware runs before chi has routed, so it looks the pattern up itself.
	router.Use(headroomhttp.Middleware(guard, headroomhttp.WithRoute(func(r *http.Request) string {
		if pattern := router.Find(chi.NewRouteContext(), r.Method, r.URL.EscapedPath()); pattern != "" {
			return r.Method + " " + pattern
		}
		return "unmatched"
	})))
	router.Route("/users", func(users chi.Router) {
		users.Get("/{name}", func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "text/plain")
			_, _ = fmt.Fprintln(w, "hello", chi.URLParam(r, "name"))
		})
	})
	return router
}
