// Package headroomhttp puts a headroom.Guard in front of net/http handlers.
//
// A request holds its slot while the server works on it, and not while the
// server waits for the client: reads of the body and writes of the reply stop
// its clock, and a reply that turns into a stream gives the slot back.
package headroomhttp

import (
	"errors"
	"math"
	"net/http"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/internal/routename"
	"github.com/headroom/headroom/internal/wire"
)

// Middleware returns a wrapper that admits each request through guard.
func Middleware(guard *headroom.Guard, options ...Option) func(http.Handler) http.Handler {
	if guard == nil {
		panic("headroomhttp: the guard is nil; pass the one from headroom.New")
	}
	var config serverConfig
	for _, option := range options {
		option(&config)
	}
	if config.outcome == nil {
		config.outcome = DefaultOutcome
	}
	if config.refuse == nil {
		config.refuse = WriteRefusal
	}
	namer := new(routename.Namer)
	return func(next http.Handler) http.Handler {
		s := &server{serverConfig: config, guard: guard, next: next, namer: namer}
		if mux, ok := next.(*http.ServeMux); ok {
			s.mux, s.patterns = mux, newPatternMemory()
		}
		return s
	}
}

type server struct {
	serverConfig
	guard *headroom.Guard
	next  http.Handler
	namer *routename.Namer
	// mux is next, if that is one, and only then are there patterns.
	mux      *http.ServeMux
	patterns *patternMemory
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !s.guardProbes && isProbe(r) || s.exempt != nil && s.exempt(r) {
		s.next.ServeHTTP(w, r)
		return
	}
	method, path := r.Method, r.URL.Path // handlers may rewrite them
	var route route
	s.findRoute(r, &route)
	request := headroom.Request{Route: route.name, Attributes: (*requestAttributes)(r)}
	s.describe(r, &request)
	permit, err := s.guard.Acquire(r.Context(), request)
	if err != nil {
		s.turnAway(w, r, err)
		return
	}
	if s.guard.HasChecks() {
		request, _ = permit.Checked(request)
	}
	if request.Priority != headroom.Normal || serverWatchesBody(r) {
		original, ctx := r, r.Context()
		if request.Priority != headroom.Normal {
			ctx = client.WithPriority(ctx, request.Priority)
		}
		r = r.WithContext(ctx)
		defer copyBack(original, r)
	}
	if route.shape != 0 {
		defer s.patterns.review(&route, r) // also if the handler panics
	}
	next := s.next
	if route.handler != nil {
		next, r.Pattern = route.handler, route.pattern
	}
	if status := s.serve(next, w, r, permit); route.curious && status < http.StatusBadRequest {
		s.namer.Served(method, path)
	}
}

// copyBack gives a request what was set on the copy that was served in its place.
// Outer middleware reads the pattern, and the server removes the form's files.
func copyBack(original, served *http.Request) {
	original.Pattern, original.MultipartForm = served.Pattern, served.MultipartForm
}

func (s *server) describe(r *http.Request, request *headroom.Request) {
	if s.tenant != nil {
		request.Tenant = s.tenant(r)
	}
	if s.weight != nil {
		request.Weight = float32(s.weight(r))
	}
	if s.priority != nil {
		request.Priority = s.priority(r)
	}
	if s.cost != nil {
		request.Cost = int32(min(max(s.cost(r), 1), math.MaxInt32))
	}
}

// serve runs the handler under the permit and returns the reply's status.
func (s *server) serve(next http.Handler, w http.ResponseWriter, r *http.Request, permit headroom.Permit) int {
	outcome := admit.OutcomeFailed // stands if the handler panics
	defer func() {
		if outcome == admit.OutcomeFailed && r.Context().Err() != nil {
			outcome = headroom.OutcomeAbandoned // as when a proxy aborts the reply to a client that left
		}
		permit.Finish(outcome)
	}()
	if s.rateLimitHeaders {
		setRateLimit(w.Header(), permit.Quota())
	}
	// The writer is never pooled: a goroutine that outlives its handler, as an
	// http.Transport's may, would reach another client's request through it.
	reply := &replyWriter{ResponseWriter: w, permit: permit, grpc: wire.IsGRPC(r)}
	if r.ContentLength != 0 && r.Body != nil {
		reply.body.wrap(r, permit)
		defer reply.body.unwrap(r)
	}
	if r.ProtoMajor == 1 {
		next.ServeHTTP(hijackWriter{reply}, r)
	} else {
		next.ServeHTTP(reply, r)
	}
	status := reply.loadStatus()
	switch {
	case reply.refused:
		outcome = headroom.OutcomeIgnored
	case reply.detached.Load() && succeeded(status):
		outcome = headroom.OutcomeSuccess // a stream usually ends because its client leaves
	default:
		outcome = s.outcome(r, status)
	}
	return status
}

func (s *server) turnAway(w http.ResponseWriter, r *http.Request, err error) {
	refusal, refused := errors.AsType[*headroom.Refusal](err)
	if r.ProtoMajor == 1 && (r.ContentLength < 0 || r.ContentLength > longUpload) {
		w.Header().Set("Connection", "close")
	}
	if !refused {
		// The context ended. If that was a deadline, the client is still there.
		http.Error(w, "the request ended before it could start", http.StatusServiceUnavailable)
		return
	}
	if s.rateLimitHeaders {
		setRateLimit(w.Header(), refusal.Quota)
	}
	s.refuse(w, r, refusal)
}
