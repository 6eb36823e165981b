package headroomhttp

import (
	"cmp"
	"net/http"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/internal/routename"
)

// Transport returns a RoundTripper that sends each request through calls and
// then base, or http.DefaultTransport if base is nil. A request that is refused
// here is never sent, and its error holds a *headroom.Refusal. A reply is
// returned as it came, whatever its status.
//
// A call frees its slot under the adaptive cap when the reply's headers arrive.
// It holds its bulkheads until the body ends, and has failed if that breaks or stalls.
func Transport(calls *client.Client, base http.RoundTripper, options ...TransportOption) http.RoundTripper {
	t := &transport{calls: calls, base: base}
	for _, option := range options {
		option(&t.clientConfig)
	}
	if t.base == nil {
		t.base = http.DefaultTransport
	}
	if t.repeatable == nil {
		t.repeatable = isIdempotent
	}
	if t.classify == nil {
		t.classify = DefaultResult
	}
	return t
}

type transport struct {
	clientConfig
	calls *client.Client
	base  http.RoundTripper
	namer routename.Namer
}

func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	call, curious := t.describe(r)
	exchange, err := t.calls.Begin(r.Context(), call)
	if err != nil {
		if r.Body != nil {
			_ = r.Body.Close() // a RoundTripper must, even if it sends nothing
		}
		return nil, err
	}
	defer exchange.End()
	response, err := t.send(&exchange, r)
	if err != nil {
		return nil, err
	}
	if curious && response.StatusCode < http.StatusBadRequest {
		t.namer.Served(cmp.Or(r.Method, http.MethodGet), r.URL.Path)
	}
	return response, nil
}

// CloseIdleConnections lets http.Client's method of that name reach base.
func (t *transport) CloseIdleConnections() {
	(&http.Client{Transport: t.base}).CloseIdleConnections()
}

func (t *transport) describe(r *http.Request) (call client.Call, curious bool) {
	call = client.Call{
		Dependency: r.URL.Host,
		Instance:   r.URL.Host,
		Request:    headroom.Request{Attributes: (*requestAttributes)(r)},
		Repeatable: !hasStreamedBody(r) && t.repeatable(r),
	}
	if t.dependency != nil {
		call.Dependency = cmp.Or(t.dependency(r), call.Dependency)
	}
	if t.tenant != nil {
		call.Request.Tenant = t.tenant(r)
	}
	if t.route != nil {
		call.Request.Route = t.route(r)
	}
	if call.Request.Route == "" {
		call.Request.Route, curious = t.namer.Name(cmp.Or(r.Method, http.MethodGet), r.URL.Path)
	}
	return call, curious
}

// send makes each attempt and returns the last one's reply.
func (t *transport) send(exchange *client.Exchange, r *http.Request) (*http.Response, error) {
	body := r.Body
	var upload *uploadBody
	if hasStreamedBody(r) {
		upload = &uploadBody{ReadCloser: body, permit: exchange.Permit()}
		body = upload
	}
	for {
		response, err := t.base.RoundTrip(outgoingRequest(r, body))
		result := t.classify(response, err)
		if upload != nil {
			result = upload.excuse(result, err)
		}
		if err == nil && result.Verdict == client.Succeeded && response.Body != nil && response.Body != http.NoBody {
			t.followBody(r.Context(), response, upload, exchange.StreamReply(result.Paused))
			return response, nil
		}
		if !exchange.Answer(r.Context(), result) {
			return response, err
		}
		if err == nil && response.Body != nil {
			discard(response.Body)
		}
		if body, err = freshBody(r); err != nil {
			return nil, err
		}
	}
}

// isIdempotent follows RFC 9110, section 9.2.2, and the keys that net/http knows.
func isIdempotent(r *http.Request) bool {
	switch r.Method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete:
		return true
	}
	_, keyed := r.Header["Idempotency-Key"]
	_, keyedOldStyle := r.Header["X-Idempotency-Key"]
	return keyed || keyedOldStyle
}
