package headroomhttp_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/test/bufconn"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/breaker"
	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/internal/guardtest"
	headroomhttp "github.com/headroom/headroom/middleware/http"
	"github.com/headroom/headroom/quota"
)

// dependency is a server on a real socket and a protected client of it.
type dependency struct {
	*http.Client
	t        *testing.T
	url      string
	guard    *headroom.Guard
	calls    *client.Client
	arrivals atomic.Int64
}

func startDependency(t *testing.T, handler http.HandlerFunc, options ...client.Option) *dependency {
	return newDependency(t, handler, httptest.NewServer, options)
}

// startDependencyInMemory is for a test in virtual time, which cannot pass while a socket is read.
func startDependencyInMemory(t *testing.T, handler http.HandlerFunc, options ...client.Option) *dependency {
	return newDependency(t, handler, func(handler http.Handler) *httptest.Server {
		listener := bufconn.Listen(64 << 10)
		server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}
		server.Start()
		server.Client().Transport = &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return listener.Dial() }}
		return server
	}, options)
}

func newDependency(t *testing.T, handler http.HandlerFunc, start func(http.Handler) *httptest.Server, options []client.Option) *dependency {
	d := &dependency{t: t, guard: guardtest.New(t, headroom.WithoutSystem())}
	server := start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		d.arrivals.Add(1)
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	d.url, d.calls = server.URL, client.New(d.guard, options...)
	d.Client = &http.Client{Transport: headroomhttp.Transport(d.calls, server.Client().Transport)}
	return d
}

func (d *dependency) request(ctx context.Context, method string, body io.Reader) *http.Request {
	r, err := http.NewRequestWithContext(ctx, method, d.url, body)
	if err != nil {
		d.t.Fatal(err)
	}
	return r
}

func (d *dependency) fetch(r *http.Request) (status int, body string, err error) {
	response, err := d.Do(r)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), err
}

func (d *dependency) get() (status int, body string, err error) {
	return d.fetch(d.request(d.t.Context(), http.MethodGet, nil))
}

// ServeHTTP relays a request to the dependency.
func (d *dependency) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	response, err := d.Do(d.request(r.Context(), http.MethodGet, nil))
	if err == nil {
		defer response.Body.Close()
		err = headroomhttp.ResponseError(response)
	}
	if err != nil {
		headroomhttp.WriteError(w, r, err)
		return
	}
	io.Copy(w, response.Body)
}

func replyWith(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }
}

type closeSpy struct {
	io.Reader
	closed bool
}

func (c *closeSpy) Close() error {
	c.closed = true
	return nil
}

func TestTransportCutsOffFailuresButNotNotFound(t *testing.T) {
	missing, broken := startDependency(t, replyWith(404)), startDependency(t, replyWith(500))
	for range 50 {
		if status, _, err := missing.get(); status != 404 {
			t.Fatalf("got %d, %v", status, err)
		}
		broken.get()
	}
	body := &closeSpy{Reader: strings.NewReader("order")}
	_, err := broken.Transport.RoundTrip(broken.request(t.Context(), http.MethodPost, body))
	if !errors.Is(err, &headroom.Refusal{Reason: admit.ReasonBreakerOpen}) || broken.arrivals.Load() > 20 || !body.closed {
		t.Errorf("got %v after %d arrivals; body closed: %v", err, broken.arrivals.Load(), body.closed)
	}
}

func TestTransportRetriesOnlyWhatIsSafe(t *testing.T) {
	for name, c := range map[string]struct {
		method, key string
		body        io.Reader
		want        int64
	}{
		"PUT":                   {"PUT", "", strings.NewReader("order"), 3},
		"POST":                  {"POST", "", strings.NewReader("order"), 1},
		"POST with a key":       {"POST", "7", strings.NewReader("order"), 3},
		"PUT of a body it lost": {"PUT", "", io.MultiReader(strings.NewReader("order")), 1},
	} {
		d := startDependency(t, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			if string(body) != "order" {
				t.Errorf("%s: the body was %q", name, body)
			}
			http.Error(w, "sorry", http.StatusBadGateway)
		}, client.WithAttempts(3))
		r := d.request(t.Context(), c.method, c.body)
		if c.key != "" {
			r.Header.Set("Idempotency-Key", c.key)
		}
		if status, body, err := d.fetch(r); status != 502 || body != "sorry\n" || d.arrivals.Load() != c.want {
			t.Errorf("%s: got %d %q, %v after %d attempts", name, status, body, err, d.arrivals.Load())
		}
	}
}

func TestTransportDoesNotRetrySoonerThanAsked(t *testing.T) {
	d := startDependency(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "120")
		w.WriteHeader(429)
	}, client.WithAttempts(3))
	if status, _, err := d.get(); status != 429 || d.arrivals.Load() != 1 {
		t.Errorf("got %d, %v after %d attempts", status, err, d.arrivals.Load())
	}
}

func TestDefaultResultOfAReply(t *testing.T) {
	for _, c := range []struct {
		status     int
		retryAfter string
		verdict    client.Verdict
		wait       time.Duration
	}{
		{204, "", client.Succeeded, 0},
		{302, "5", client.Answered, 0},
		{501, "", client.Answered, 0},
		{504, "", client.Failed, 0},
		{429, "", client.PushedBack, 0},
		{429, "-3", client.PushedBack, 0},
		{429, "7", client.PushedBack, 7 * time.Second},
		{429, strings.Repeat("9", 30), client.PushedBack, (1<<31 - 1) * time.Second},
		{503, "soon", client.Unavailable, 0},
		{503, "Mon, 01 Jan 2001 00:01:00 GMT", client.PushedBack, time.Minute},
	} {
		header := http.Header{"Retry-After": {c.retryAfter}, "Date": {"Mon, 01 Jan 2001 00:00:00 GMT"}}
		got := headroomhttp.DefaultResult(&http.Response{StatusCode: c.status, Header: header}, nil)
		if got != (client.Result{Verdict: c.verdict, RetryAfter: c.wait}) {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

func TestAClientsTimeoutIsTheDependencysFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := startDependencyInMemory(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		d.Timeout = 300 * time.Millisecond
		if _, _, err := d.get(); err == nil || d.guard.Snapshot().Outgoing.Dependencies[0].Failed != 1 {
			t.Errorf("got %v and %+v", err, d.guard.Snapshot().Outgoing)
		}
	})
}

func TestABrokenUploadIsNotTheDependencysFailure(t *testing.T) {
	d := startDependency(t, func(_ http.ResponseWriter, r *http.Request) { io.Copy(io.Discard, r.Body) })
	for range 30 {
		d.fetch(d.request(t.Context(), http.MethodPost, iotest.ErrReader(io.ErrUnexpectedEOF)))
	}
	if status, _, err := d.get(); status != 200 {
		t.Errorf("got %d, %v", status, err)
	}
}

func TestABulkheadIsHeldUntilTheBodyIsClosed(t *testing.T) {
	d := startDependency(t, func(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, "report") })
	bulkhead, _ := quota.NewBulkhead(quota.BulkheadConfig{Name: "reports", Limit: 1})
	if err := d.calls.SetPolicy(client.Policy{Default: client.Settings{Checks: []admit.Check{bulkhead}}}); err != nil {
		t.Fatal(err)
	}
	open, err := d.Get(d.url)
	if err != nil {
		t.Fatal(err)
	}
	if _, _, err := d.get(); !errors.Is(err, &headroom.Refusal{Reason: admit.ReasonConcurrency}) {
		t.Errorf("beside an open body: %v", err)
	}
	open.Body.Close()
	for range 2 {
		if _, body, err := d.get(); body != "report" {
			t.Errorf("afterwards: %q, %v", body, err)
		}
	}
}

func TestARefusalDownstreamReachesTheFirstCallerAs429(t *testing.T) {
	refusing := guardtest.New(t, guardtest.Refusing(&headroom.Refusal{Reason: admit.ReasonRateLimit, RetryAfter: time.Minute}))
	last := startDependency(t, headroomhttp.Middleware(refusing)(replyWith(200)).ServeHTTP)
	front := startDependency(t, startDependency(t, last.ServeHTTP).ServeHTTP)
	if status, body, err := front.get(); status != 429 || body != `{"code":"downstream","message":"retry in 60 seconds"}` {
		t.Errorf("got %d %q, %v", status, body, err)
	}
	if status, _, err := startDependency(t, startDependency(t, replyWith(500)).ServeHTTP).get(); status != 502 {
		t.Errorf("a failure came as %d, %v", status, err)
	}
}

func TestPriorityAndDeadlineFollowOnlyIfBelieved(t *testing.T) {
	describe := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		deadline, _ := r.Context().Deadline()
		left := time.Until(deadline)
		io.WriteString(w, client.PriorityOf(r.Context()).String()+" "+strconv.FormatBool(left > 0 && left < time.Hour+time.Minute))
	})
	trusting := func(next http.Handler) http.Handler {
		return headroomhttp.CallerDeadline(headroomhttp.Middleware(guardtest.New(t), headroomhttp.WithPriority(headroomhttp.CallerPriority))(next))
	}
	ctx, cancel := context.WithTimeout(client.WithPriority(t.Context(), headroom.Critical), time.Hour)
	defer cancel()
	last := startDependency(t, trusting(describe).ServeHTTP)
	for want, middle := range map[string]http.Handler{
		"critical true": trusting(last),
		"normal false":  headroomhttp.Middleware(guardtest.New(t))(last),
	} {
		d := startDependency(t, middle.ServeHTTP)
		r := d.request(ctx, http.MethodGet, nil)
		if _, got, err := d.fetch(r); got != want || len(r.Header) != 0 {
			t.Errorf("got %q, %v, want %q; the caller's request has %v", got, err, want, r.Header)
		}
	}

	forwarded := last.request(t.Context(), http.MethodGet, nil)
	forwarded.Header.Set("Headroom-Priority", "critical")
	forwarded.Header.Set("Headroom-Timeout-Ms", "60000")
	if _, got, err := last.fetch(forwarded); got != "normal false" {
		t.Errorf("forwarded headers gave %q, %v", got, err)
	}
}

func TestAMalformedRequestIsNotTheDependencysFailure(t *testing.T) {
	for name, spoil := range map[string]func(*http.Request){
		"header": func(r *http.Request) { r.Header.Set("X-User", "a\nb") },
		"method": func(r *http.Request) { r.Method = "G T" },
		"query":  func(r *http.Request) { r.URL.RawQuery = "q=\x00" },
		"scheme": func(r *http.Request) { r.URL.Scheme = "ftp" },
		"length": func(r *http.Request) { r.ContentLength = 100 },
	} {
		d := startDependency(t, func(_ http.ResponseWriter, r *http.Request) { io.Copy(io.Discard, r.Body) }, client.WithAttempts(3))
		r := d.request(t.Context(), http.MethodPut, strings.NewReader("order"))
		spoil(r)
		if _, _, err := d.fetch(r); err == nil || d.state().Failed > 0 || d.state().Retries > 0 {
			t.Errorf("%s: got %v and %+v", name, err, d.state())
		}
	}
}

func TestAReplyIsJudgedByItsBodyToo(t *testing.T) {
	stall := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	for name, c := range map[string]struct {
		contentType string
		rest        http.HandlerFunc
		readsLate   bool
		failed      uint64
	}{
		"stalls":            {rest: stall, failed: 1},
		"breaks":            {rest: func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, failed: 1},
		"is a quiet stream": {rest: stall, contentType: "text/event-stream"},
		"is read too late":  {rest: stall, readsLate: true},
		"is endless": {rest: func(w http.ResponseWriter, r *http.Request) {
			for ; r.Context().Err() == nil; time.Sleep(5 * time.Millisecond) {
				w.Write(make([]byte, 8<<10))
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				d := startDependencyInMemory(t, func(w http.ResponseWriter, r *http.Request) {
					w.Header().Set("Content-Type", c.contentType)
					io.WriteString(w, "[")
					http.NewResponseController(w).Flush()
					c.rest(w, r)
				})
				d.Timeout = 1500 * time.Millisecond
				response, err := d.Get(d.url)
				if err != nil {
					t.Fatal(err)
				}
				defer response.Body.Close()
				if c.readsLate {
					time.Sleep(d.Timeout)
				}
				_, err = io.Copy(io.Discard, response.Body)
				if got := d.state(); err == nil || got.Failed != c.failed || got.Success != 1-c.failed || got.InFlight != 0 {
					t.Errorf("got %v and %+v", err, got)
				}
			})
		})
	}
}

func TestASlowUploadIsNotASlowCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := startDependencyInMemory(t, func(_ http.ResponseWriter, r *http.Request) { io.Copy(io.Discard, r.Body) })
		d.calls.SetPolicy(client.Policy{Default: client.Settings{Breakers: []breaker.Settings{{Trigger: breaker.SlowRatio, Slow: 500 * time.Millisecond, MinCalls: 1}}}})
		body, source := io.Pipe()
		time.AfterFunc(700*time.Millisecond, func() { source.Close() })
		d.fetch(d.request(t.Context(), http.MethodPost, body))
		if status, _, err := d.get(); status != 200 {
			t.Errorf("got %d, %v", status, err)
		}
	})
}

func TestARetryKeepsItsConnectionButDoesNotWaitForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := startDependencyInMemory(t, func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "sorry", http.StatusInternalServerError)
		}, client.WithAttempts(3))
		var connections atomic.Int64
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GotConn: func(conn httptrace.GotConnInfo) {
			if !conn.Reused {
				connections.Add(1)
			}
		}})
		for range 2 {
			d.fetch(d.request(ctx, http.MethodGet, nil))
		}
		if d.arrivals.Load() != 6 || connections.Load() != 1 {
			t.Errorf("%d attempts took %d connections", d.arrivals.Load(), connections.Load())
		}

		var failed atomic.Bool
		sick := startDependencyInMemory(t, func(w http.ResponseWriter, r *http.Request) {
			if !failed.Swap(true) {
				w.WriteHeader(500)
				http.NewResponseController(w).Flush()
				<-r.Context().Done()
			}
		}, client.WithAttempts(2))
		if status, _, err := sick.get(); status != 200 {
			t.Errorf("after a body that never ends: %d, %v", status, err)
		}
	})
}

func TestDefaultResultOfAGRPCReply(t *testing.T) {
	for _, c := range []struct {
		code, message, pushback string
		want                    client.Result
	}{
		{"0", "", "", client.Result{Verdict: client.Succeeded}},
		{"1", "", "", client.Result{Verdict: client.Abandoned}},
		{"4", "", "", client.Result{Verdict: client.Abandoned, TimedOut: true}},
		{"5", "", "", client.Result{Verdict: client.Answered}},
		{"13", "", "", client.Result{Verdict: client.Failed}},
		{"15", "", "", client.Result{Verdict: client.Failed, Final: true}},
		{"junk", "", "", client.Result{Verdict: client.Failed}},
		{"8", "busy", "", client.Result{Verdict: client.PushedBack}},
		{"8", "busy", "-1", client.Result{Verdict: client.PushedBack, Final: true}},
		{"8", "grpc: received message larger%20than max (5 vs. 4)", "", client.Result{Verdict: client.Answered}},
		{"14", "", "", client.Result{Verdict: client.Unavailable}},
		{"14", "", "100", client.Result{Verdict: client.PushedBack, RetryAfter: 100 * time.Millisecond}},
	} {
		header := http.Header{"Grpc-Status": {c.code}, "Grpc-Message": {c.message}, "Grpc-Retry-Pushback-Ms": strings.Fields(c.pushback)}
		if got := headroomhttp.DefaultResult(&http.Response{StatusCode: 200, Header: header}, nil); got != c.want {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

func (d *dependency) state() admit.DependencyState {
	return d.guard.Snapshot().Outgoing.Dependencies[0]
}

func TestAnUpgradedReplyIsStillAConnection(t *testing.T) {
	d := startDependency(t, func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
		text, _ := io.ReadAll(conn)
		conn.Write(text)
	})
	r := d.request(t.Context(), http.MethodGet, nil)
	r.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"echo"}}
	response, err := d.Do(r)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	conn, ok := response.Body.(interface {
		io.Writer
		CloseWrite() error
	})
	if !ok || d.state().Success != 1 {
		t.Fatalf("the body is a %T; %+v", response.Body, d.state())
	}
	io.WriteString(conn, "hello")
	if err := conn.CloseWrite(); err != nil {
		t.Fatal(err)
	}
	if text, err := io.ReadAll(response.Body); string(text) != "hello" {
		t.Errorf("got %q, %v", text, err)
	}
}
