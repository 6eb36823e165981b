// Package proxy puts a guard in front of a service in any language. It forwards
// HTTP/1.1, HTTP/2, gRPC and WebSocket as they came.
//
// The guard cannot see the upstream's CPU, and needs not: whatever the upstream
// runs short of, its replies slow down or time out.
package proxy

import (
	"context"
	"errors"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/internal/wire"
	headroomhttp "github.com/headroom/headroom/middleware/http"
)

// Config sets up a Proxy. Every field but Options is needed.
type Config struct {
	Guard *headroom.Guard
	// Calls has the upstream's quotas, and its breakers and throttle if there are any.
	Calls    *client.Client
	Upstream Upstream
	// Timeout is the longest wait for the upstream's reply to begin, or for more
	// of a client's body. It does not apply to gRPC, which has deadlines of its own.
	Timeout time.Duration
	Log     *slog.Logger
	Options []headroomhttp.Option
}

// Proxy is an http.Handler.
type Proxy struct {
	Config
	transports *transports
	reverse    *httputil.ReverseProxy
	guarded    http.Handler
	// loggedAt is the second in which a failure was last logged.
	loggedAt atomic.Int64
}

// New returns a proxy. Call Close when done with it.
func New(config Config) *Proxy {
	p := &Proxy{Config: config, transports: newTransports(config.Upstream, config.Timeout)}
	p.reverse = &httputil.ReverseProxy{
		Rewrite:      p.rewrite,
		Transport:    headroomhttp.Transport(config.Calls, p.transports, headroomhttp.WithCallTenant(peerAddress)),
		BufferPool:   new(bufferPool),
		ErrorHandler: p.fail,
		ErrorLog:     log.New(io.Discard, "", 0), // a line for each broken stream would be a flood
	}
	options := append([]headroomhttp.Option{headroomhttp.WithOutcome(outcome)}, config.Options...)
	p.guarded = headroomhttp.Middleware(config.Guard, options...)(http.HandlerFunc(p.forward))
	return p
}

// Close closes the idle connections to the upstream.
func (p *Proxy) Close() { p.transports.closeIdle() }

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// A target such as "x:http://host/a" has no path for rules to see, and yet
	// would reach the upstream as one.
	if r.Method == http.MethodConnect || r.URL.Opaque != "" {
		http.Error(w, "the request's target must be a path", http.StatusBadRequest)
		return
	}
	p.guarded.ServeHTTP(w, r)
	if r.ProtoMajor == 1 && r.ContentLength != 0 {
		// The server now skips what is left of the body, and would wait for it without end.
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(p.Timeout))
	}
}

func (p *Proxy) forward(w http.ResponseWriter, r *http.Request) {
	w.Header()["Content-Type"] = nil // or else the server guesses one that the upstream did not send
	if r.ContentLength != 0 && !wire.IsGRPC(r) {
		body := watchUpload(w, r, p.Timeout)
		defer body.end()
		w = body
	}
	p.reverse.ServeHTTP(w, r)
}

// rewrite keeps the client's host, path, query and headers, and adds its address.
func (p *Proxy) rewrite(request *httputil.ProxyRequest) {
	in, out := request.In, request.Out
	out.URL.Scheme, out.URL.Host, out.URL.RawQuery = p.Upstream.scheme, p.Upstream.host, in.URL.RawQuery
	out.Header["X-Forwarded-For"] = in.Header["X-Forwarded-For"]
	request.SetXForwarded()
	for _, name := range [...]string{"Forwarded", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		if values := in.Header[name]; values != nil {
			out.Header[name] = values
		}
	}
	// After an upgrade to h2c, later requests would pass unseen in a tunnel. A server may decline one.
	if strings.Contains(strings.ToLower(out.Header.Get("Upgrade")), "h2") {
		delete(out.Header, "Upgrade")
		delete(out.Header, "Connection")
	}
	if in.Trailer != nil {
		out.Trailer = in.Trailer // the values arrive after the body, in this map and not in its copy
	}
}

// peerAddress keeps the upstream's 429s to one client from throttling the others.
func peerAddress(r *http.Request) string {
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	return host
}

// fail replies to a request that the upstream did not answer.
func (p *Proxy) fail(w http.ResponseWriter, r *http.Request, err error) {
	if body, ok := w.(*upload); ok && body.broken.Load() {
		http.Error(w, "the request's body stalled or was malformed", http.StatusBadRequest)
		return
	}
	if !errors.Is(err, headroom.ErrRefused) && !errors.Is(r.Context().Err(), context.Canceled) {
		if now := time.Now().Unix(); p.loggedAt.Swap(now) != now {
			p.Log.Warn("the upstream did not answer", "error", err)
		}
	}
	headroomhttp.WriteError(w, r, err)
}

// outcome judges a reply as the middleware would inside the upstream. A 429 or a
// 503 is no evidence of overload: it may be meant for one caller alone, and an
// upstream that refuses what it cannot do needs no help. A gRPC deadline is the
// caller's choice and may be far too short, so it too is left to the default.
func outcome(r *http.Request, status int) headroom.Outcome {
	if status == http.StatusGatewayTimeout && !wire.IsGRPC(r) {
		return headroom.OutcomeOverloaded
	}
	return headroomhttp.DefaultOutcome(r, status)
}

// bufferPool saves ReverseProxy from allocating a buffer for each reply.
type bufferPool struct{ pool sync.Pool }

type buffer = [32 << 10]byte

func (p *bufferPool) Get() []byte {
	if pooled, ok := p.pool.Get().(*buffer); ok {
		return pooled[:]
	}
	return new(buffer)[:]
}

func (p *bufferPool) Put(b []byte) { p.pool.Put((*buffer)(b)) }
