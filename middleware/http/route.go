package headroomhttp

import (
	"net/http"
	"strings"

	"github.com/headroom/headroom/internal/routename"
	"github.com/headroom/headroom/internal/wire"
)

// unmatchedRoute names the requests that a ServeMux has no pattern for.
const unmatchedRoute = "unmatched"

// routeOf names the request's route. curious says that the namer wants to hear
// if the request is served.
func (s *server) routeOf(r *http.Request) (route string, curious bool) {
	if s.route != nil {
		if route = s.route(r); route != "" {
			return route, false
		}
	}
	switch {
	case r.Method == http.MethodConnect:
		return r.Method, false // a mux may return the client's own path as its pattern
	case s.mux != nil:
		// Connect mounts a whole service on one pattern, and its methods are the routes.
		if route = muxPattern(s.mux, r); !strings.HasSuffix(route, "/") || !routename.IsService(route) {
			return route, false
		}
	case r.Pattern != "" && !strings.HasSuffix(r.Pattern, "/") && !strings.HasSuffix(r.Pattern, "*"):
		return r.Pattern, false // a router has run, and did not just hand a subtree to another
	}
	return s.namer.Name(r.Method, r.URL.Path)
}

func muxPattern(mux *http.ServeMux, r *http.Request) string {
	handler, pattern := mux.Handler(r)
	if inner, nested := handler.(*http.ServeMux); nested {
		return muxPattern(inner, r)
	}
	if pattern == "" {
		return unmatchedRoute
	}
	return pattern
}

// isProbe reports whether the request is a health check. Only the plain
// spelling counts, so that no other handler can be reached unguarded.
func isProbe(r *http.Request) bool {
	if r.URL.RawPath != "" {
		return false
	}
	if r.Method == http.MethodGet || r.Method == http.MethodHead {
		return wire.IsHTTPProbe(r.URL.Path)
	}
	return r.Method == http.MethodPost && wire.IsGRPCProbe(r.URL.Path)
}
