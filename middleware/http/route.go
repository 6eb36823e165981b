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

// route is what is known of a request before it is admitted. It is filled in
// place, because returning it through three calls costs a tenth of the middleware.
type route struct {
	name string
	// handler, if not nil, is where the mux would send the request, under pattern.
	handler http.Handler
	pattern string
	// shape, if not 0, says that the pattern memory wants to review the request.
	shape shape
	// recalled says that the name is from that memory.
	recalled bool
	// curious says that the namer wants to hear if the request is served.
	curious bool
}

func (s *server) findRoute(r *http.Request, found *route) {
	if s.route != nil {
		if found.name = s.route(r); found.name != "" {
			return
		}
	}
	switch {
	case r.Method == http.MethodConnect:
		found.name = r.Method // a mux may return the client's own path as its pattern
		return
	case s.mux != nil:
		// Connect mounts a whole service on one pattern, and its methods are the routes.
		if s.recallOrMatch(r, found); !strings.HasSuffix(found.name, "/") || !routename.IsService(found.name) {
			return
		}
	case r.Pattern != "" && !isSubtree(r.Pattern):
		found.name = r.Pattern // a router has run, and did not just hand a subtree to another
		return
	}
	found.name, found.curious = s.namer.Name(r.Method, r.URL.Path)
}

// isSubtree knows the spellings of ServeMux and of chi.
func isSubtree(pattern string) bool {
	return strings.HasSuffix(pattern, "/") || strings.HasSuffix(pattern, "...}") || strings.HasSuffix(pattern, "*")
}

func (s *server) recallOrMatch(r *http.Request, found *route) {
	// Quotas and priorities may go by the name, so a check only sees one that the mux gave.
	if !s.guard.HasChecks() {
		found.shape = s.patterns.shapeOf(r)
	}
	if found.shape == 0 {
		match(s.mux, r, found)
		return
	}
	if found.name, found.recalled = s.patterns.recall(found.shape); found.recalled {
		return
	}
	match(s.mux, r, found)
	s.patterns.vet(found.pattern)
	if found.handler != nil {
		found.shape = 0 // there is no second match to spare
	}
}

func match(mux *http.ServeMux, r *http.Request, found *route) {
	handler, pattern := mux.Handler(r)
	if inner, nested := handler.(*http.ServeMux); nested {
		match(inner, r, found)
		return
	}
	found.name, found.pattern = cmp.Or(pattern, unmatchedRoute), pattern
	// Matching costs as much as the guard. The mux must match again only to
	// set path values, to clear those of an earlier mux, or to reject "*".
	if strings.IndexByte(pattern, '{') < 0 && r.Pattern == "" && r.RequestURI != "*" {
		found.handler = handler
	}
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
