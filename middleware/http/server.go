// Package headroomhttp puts a headroom.Guard in front of net/http handlers.
package headroomhttp

import (
	"net/http"

	"github.com/headroom/headroom"
)

// Middleware returns a wrapper that admits each request through guard.
func Middleware(guard *headroom.Guard, options ...Option) func(http.Handler) http.Handler {
	var c serverConfig
	for _, option := range options {
		option(&c)
	}
	return func(next http.Handler) http.Handler {
		mux, _ := next.(*http.ServeMux)
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if c.exempt != nil && c.exempt(r) {
				next.ServeHTTP(w, r)
				return
			}
			request := headroom.Request{Route: r.URL.Path}
			if c.route != nil {
				request.Route = c.route(r)
			} else if mux != nil {
				_, request.Route = mux.Handler(r)
			}
			if c.tenant != nil {
				request.Tenant = c.tenant(r)
			}
			if c.priority != nil {
				request.Priority = c.priority(r)
			}
			permit, err := guard.Acquire(r.Context(), request)
			if err != nil {
				w.Header().Set("Retry-After", "1")
				w.WriteHeader(http.StatusTooManyRequests)
				return
			}
			defer permit.Finish(headroom.OutcomeIgnored)
			next.ServeHTTP(w, r)
			permit.Done(r.Context().Err())
		})
	}
}
