package headroomhttp

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/headroom/headroom/internal/routename"
	"github.com/headroom/headroom/internal/wire"
)

// unmatchedRoute names the requests that a ServeMux has no pattern for.
const unmatchedRoute = "unmatched"

// route is what is known of a request before it is admitted.
type route struct {
	name string
	// curious says that the namer wants to hear if the request is served.
	curious bool
	// handler, if not nil, is where the mux would send the request, under pattern.
	handler http.Handler
	pattern string
}

func (s *server) routeOf(r *http.Request) (found route) {
	if s.route != nil {
		if found.name = s.route(r); found.name != "" {
			return found
		}
	}
	switch {
	case r.Method == http.MethodConnect:
		return route{name: r.Method} // a mux may return the client's own path as its pattern
	case s.mux != nil:
		// Connect mounts a whole service on one pattern, and its methods are the routes.
		if found = muxRoute(s.mux, r); !strings.HasSuffix(found.name, "/") || !routename.IsService(found.name) {
			return found
		}
	case r.Pattern != "" && !isSubtree(r.Pattern):
		return route{name: r.Pattern} // a router has run, and did not just hand a subtree to another
	}
	found.name, found.curious = s.namer.Name(r.Method, r.URL.Path)
	return found
}

// isSubtree knows the spellings of ServeMux and of chi.
func isSubtree(pattern string) bool {
	return strings.HasSuffix(pattern, "/") || strings.HasSuffix(pattern, "...}") || strings.HasSuffix(pattern, "*")
}

func muxRoute(mux *http.ServeMux, r *http.Request) route {
	handler, pattern := mux.Handler(r)
	if inner, nested := handler.(*http.ServeMux); nested {
		return muxRoute(inner, r)
	}
	// Matching costs as much as the guard. The mux must match again only to
	// set path values, to clear those of an earlier mux, or to reject "*".
	if strings.Contains(pattern, "{") || r.Pattern != "" || r.RequestURI == "*" {
		handler = nil
	}
	return route{name: cmp.Or(pattern, unmatchedRoute), handler: handler, pattern: pattern}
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
