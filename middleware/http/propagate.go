package headroomhttp

import (
	"context"
	"io"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/client"
)

const (
	priorityHeader = "Headroom-Priority"
	// timeoutHeader is the time left rather than a date, so clocks need not agree.
	timeoutHeader = "Headroom-Timeout-Ms"
)

// CallerPriority returns the priority that a caller's Transport sent. Pass it to
// WithPriority only where every caller is trusted: anyone can set the header.
func CallerPriority(r *http.Request) headroom.Priority {
	return client.ParsePriority(r.Header.Get(priorityHeader))
}

// CallerDeadline gives each request the deadline that its caller's Transport
// sent, if that is sooner than its own. Put it outside Middleware.
func CallerDeadline(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if text := r.Header.Get(timeoutHeader); text != "" {
			if left, err := strconv.ParseUint(text, 10, 32); err == nil {
				ctx, cancel := context.WithTimeout(r.Context(), time.Duration(left)*time.Millisecond)
				defer cancel()
				original := r
				r = r.WithContext(ctx)
				defer copyBack(original, r)
			}
		}
		next.ServeHTTP(w, r)
	})
}

// outgoingRequest returns r, or a copy of it, with body and with the priority
// and deadline of its context. Values that r came with are dropped, so that a
// proxy does not vouch for what its own client claimed.
func outgoingRequest(r *http.Request, body io.ReadCloser) *http.Request {
	priority := client.PriorityOf(r.Context())
	deadline, hasDeadline := r.Context().Deadline()
	sameHeaders := priority == headroom.Normal && !hasDeadline && r.Header[priorityHeader] == nil && r.Header[timeoutHeader] == nil
	if sameHeaders && r.Body == nil {
		return r
	}
	out := &struct { // one allocation for the request and its new values
		http.Request
		priority, timeout [1]string
	}{Request: *r}
	out.Body = body
	if sameHeaders {
		return &out.Request
	}
	out.Header = make(http.Header, len(r.Header)+2)
	for name, values := range r.Header {
		if name != priorityHeader && name != timeoutHeader {
			out.Header[name] = values
		}
	}
	if priority != headroom.Normal {
		out.priority[0] = priority.String()
		out.Header[priorityHeader] = out.priority[:]
	}
	if hasDeadline {
		// Rounded up, so that the caller's own timer fires first.
		left := min(max(time.Until(deadline).Milliseconds(), 0)+1, math.MaxUint32)
		out.timeout[0] = strconv.FormatInt(left, 10)
		out.Header[timeoutHeader] = out.timeout[:]
	}
	return &out.Request
}
