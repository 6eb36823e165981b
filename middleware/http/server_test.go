package headroomhttp_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/internal/guardtest"
	headroomhttp "github.com/headroom/headroom/middleware/http"
)

// site is a server on a real socket.
type site struct {
	*httptest.Server
	t *testing.T
}

func startSite(t *testing.T, http2 bool, handler http.Handler) site {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	if server.EnableHTTP2 = http2; http2 {
		server.StartTLS()
	} else {
		server.Start()
	}
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return site{server, t}
}

func onBothVersions(t *testing.T, test func(t *testing.T, http2 bool)) {
	t.Run("HTTP/1.1", func(t *testing.T) { test(t, false) })
	t.Run("HTTP/2", func(t *testing.T) { test(t, true) })
}

// open sends a request such as "GET /a" and leaves the reply's body unread.
func (s site) open(line string, body io.Reader, header ...string) *http.Response {
	s.t.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.URL+path, body)
	if err != nil {
		s.t.Fatal(err)
	}
	for pair := range slices.Chunk(header, 2) {
		request.Header.Add(pair[0], pair[1])
	}
	response, err := s.Client().Do(request)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { response.Body.Close() })
	return response
}

func (s site) fetch(line string, header ...string) (*http.Response, string) {
	s.t.Helper()
	response := s.open(line, nil, header...)
	body, err := io.ReadAll(response.Body)
	if err != nil {
		s.t.Fatal(err)
	}
	return response, string(body)
}

func (s site) status(line string) int {
	s.t.Helper()
	response, _ := s.fetch(line)
	return response.StatusCode
}

func answerOK(http.ResponseWriter, *http.Request) {}

func TestFullCapRefusesWith429(t *testing.T) {
	onBothVersions(t, func(t *testing.T, http2 bool) {
		guard := guardtest.New(t, headroom.WithMaxLimit(1))
		s := startSite(t, http2, headroomhttp.Middleware(guard)(http.HandlerFunc(answerOK)))
		permit, _ := guard.Acquire(t.Context(), headroom.Request{Route: "holder"})
		response, body := s.fetch("GET /")
		if response.StatusCode != 429 || response.Header.Get("Retry-After") == "" || !strings.HasPrefix(body, `{"code":"overload"`) {
			t.Errorf("got %d %v %s", response.StatusCode, response.Header, body)
		}
		permit.Done(nil)
		if got := s.status("GET /"); got != 200 {
			t.Errorf("with the slot free: %d", got)
		}
	})
}

func TestPanicsReachRecoveryAndFreeTheirSlots(t *testing.T) {
	guard := guardtest.New(t, headroom.WithMaxLimit(2))
	guarded := headroomhttp.Middleware(guard)(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/panic" {
			panic("boom")
		}
	}))
	s := startSite(t, false, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer func() {
			if value := recover(); value != nil {
				http.Error(w, fmt.Sprint(value), 500)
			}
		}()
		guarded.ServeHTTP(w, r)
	}))
	for range 3 {
		if _, body := s.fetch("GET /panic"); body != "boom\n" {
			t.Fatalf("recovery saw %q", body)
		}
	}
	if got := s.status("GET /fine"); got != 200 {
		t.Errorf("request four got %d", got)
	}
	guardtest.AwaitIdle(t, guard)
}

func TestDepartedClientFreesItsSlot(t *testing.T) {
	onBothVersions(t, func(t *testing.T, http2 bool) {
		guard := guardtest.New(t, headroom.WithMaxLimit(1))
		ctx, leave := context.WithCancel(t.Context())
		s := startSite(t, http2, headroomhttp.Middleware(guard)(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			leave()
			<-r.Context().Done()
		})))
		request, _ := http.NewRequestWithContext(ctx, "GET", s.URL, nil)
		if _, err := s.Client().Do(request); err == nil {
			t.Fatal("the request was not cancelled")
		}
		guardtest.AwaitIdle(t, guard)
		if route := guardtest.Route(guard, "GET /"); route.Success != 0 || route.Ignored != 1 {
			t.Errorf("counted as %+v", route)
		}
	})
}

func TestExpiredRequestIsNotAnswered200(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), -time.Second)
	defer cancel()
	reply := httptest.NewRecorder()
	headroomhttp.Middleware(guardtest.New(t))(http.HandlerFunc(answerOK)).ServeHTTP(reply, httptest.NewRequestWithContext(ctx, "GET", "/", nil))
	if reply.Code != 503 {
		t.Errorf("got %d", reply.Code)
	}
}

func TestOutcomes(t *testing.T) {
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		want    headroom.Outcome
	}{
		"nothing written": {answerOK, headroom.OutcomeSuccess},
		"bare write":      {func(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, "x"); w.WriteHeader(500) }, headroom.OutcomeSuccess},
		"103 then 500":    {func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(103); w.WriteHeader(500) }, admit.OutcomeFailed},
		"404":             {http.NotFound, headroom.OutcomeIgnored},
		"quick 504":       {func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(504) }, headroom.OutcomeIgnored},
		"flushed 500":     {func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(500); w.(http.Flusher).Flush() }, admit.OutcomeFailed},
		"gRPC Internal":   {func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Trailer:Grpc-Status", "13") }, admit.OutcomeFailed},
		"refusal passed on": {func(w http.ResponseWriter, r *http.Request) {
			r.Header.Del("Content-Type")
			headroomhttp.WriteRefusal(w, r, &headroom.Refusal{Reason: admit.ReasonBreakerOpen})
		}, headroom.OutcomeIgnored},
	} {
		t.Run(name, func(t *testing.T) {
			outcomes := guardtest.NewOutcomes()
			guard := guardtest.New(t, headroom.WithChecks(outcomes))
			startSite(t, false, headroomhttp.Middleware(guard)(c.handler)).fetch("POST /", "Content-Type", "application/grpc")
			if got := <-outcomes; got != c.want {
				t.Errorf("ended as %v, want %v", got, c.want)
			}
		})
	}
}

func TestOutcomeMappingCanBeReplaced(t *testing.T) {
	guard := guardtest.New(t)
	mapping := headroomhttp.WithOutcome(func(r *http.Request, status int) headroom.Outcome {
		if status == 404 {
			return headroom.OutcomeOverloaded
		}
		return headroomhttp.DefaultOutcome(r, status)
	})
	startSite(t, false, headroomhttp.Middleware(guard, mapping)(http.NotFoundHandler())).fetch("GET /")
	if route := guardtest.Route(guard, "GET /"); route.Overloaded != 1 {
		t.Errorf("counted as %+v", route)
	}
}

func TestProbesAndExemptRequestsBypassTheGuard(t *testing.T) {
	guard := guardtest.New(t, guardtest.Refusing(&headroom.Refusal{Reason: admit.ReasonOverload}))
	exempt := headroomhttp.WithExempt(func(r *http.Request) bool { return r.URL.Path == "/metrics" })
	s := startSite(t, false, headroomhttp.Middleware(guard, exempt)(http.HandlerFunc(answerOK)))
	for _, line := range []string{"GET /healthz", "HEAD /readyz", "GET /livez?verbose", "GET /metrics", "POST /grpc.health.v1.Health/Check"} {
		if got := s.status(line); got != 200 {
			t.Errorf("%s got %d", line, got)
		}
	}
	if routes := guard.Snapshot().Routes; len(routes) != 0 {
		t.Errorf("exempt requests were counted: %+v", routes)
	}
	for _, line := range []string{"POST /healthz", "GET /healthz/../orders", "GET /health%2Flive", "GET /orders/healthz"} {
		if got := s.status(line); got != 429 {
			t.Errorf("%s got %d", line, got)
		}
	}
	s = startSite(t, false, headroomhttp.Middleware(guard, headroomhttp.WithGuardedProbes())(http.HandlerFunc(answerOK)))
	if got := s.status("GET /healthz"); got != 429 {
		t.Errorf("a guarded probe got %d", got)
	}
}

func TestChecksSeeTheRequest(t *testing.T) {
	var request headroom.Request
	var attributes []string
	guard := guardtest.New(t, headroom.WithChecks(headroom.CheckFunc(func(ctx context.Context, a *headroom.Admission) *headroom.Refusal {
		request = a.Request
		read := a.Request.Attributes.Attribute
		attributes = []string{
			read(ctx, admit.Peer, "")[:10], read(ctx, admit.Host, "")[:10], read(ctx, admit.Header, "host")[:10],
			read(ctx, admit.Method, ""), read(ctx, admit.Path, ""), read(ctx, admit.Header, "x-key"),
			read(ctx, admit.Query, "sku"), read(ctx, admit.Query, "absent"),
		}
		return nil
	})))
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, client.PriorityOf(r.Context())) })
	guarded := headroomhttp.Middleware(guard,
		headroomhttp.WithRoute(func(*http.Request) string { return "mine" }),
		headroomhttp.WithTenant(func(*http.Request) string { return "acme" }),
		headroomhttp.WithWeight(func(*http.Request) float64 { return 2.5 }),
		headroomhttp.WithPriority(func(*http.Request) headroom.Priority { return headroom.Critical }),
		headroomhttp.WithCost(func(*http.Request) int { return 7 }),
	)(mux)
	s := startSite(t, false, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		guarded.ServeHTTP(w, r)
		fmt.Fprint(w, " ", r.Pattern)
	}))
	_, body := s.fetch("PUT /a%2Fb?sku=%zz&sku=1;x&%73ku=a+b&sku=c", "X-Key", "one", "X-Key", "two")
	if body != "critical /" {
		t.Errorf("the handler's priority and the outer middleware's pattern are %q", body)
	}
	request.Attributes = nil
	if want := (headroom.Request{Route: "mine", Tenant: "acme", Weight: 2.5, Priority: headroom.Critical, Cost: 7}); request != want {
		t.Errorf("request is %+v", request)
	}
	if want := []string{"127.0.0.1:", "127.0.0.1:", "127.0.0.1:", "PUT", "/a%2Fb", "one\ntwo", "a b", ""}; !slices.Equal(attributes, want) {
		t.Errorf("attributes are %q", attributes)
	}
}

func TestAdmittedRequestAllocatesOnlyItsWriter(t *testing.T) {
	guarded := headroomhttp.Middleware(guardtest.New(t))(shopMux())
	w, r := httptest.NewRecorder(), httptest.NewRequest("POST", "/orders", strings.NewReader("{}"))
	if allocs := testing.AllocsPerRun(1000, func() { guarded.ServeHTTP(w, r) }); allocs > 1 {
		t.Errorf("%v allocations", allocs)
	}
}

func TestCallerDeadlineLeavesNoUploadOnDiskAndKeepsThePattern(t *testing.T) {
	directory := t.TempDir()
	t.Setenv("TMPDIR", directory)
	spilled := func() int {
		files, _ := os.ReadDir(directory)
		return len(files)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /photos", func(w http.ResponseWriter, r *http.Request) {
		r.ParseMultipartForm(0)
		fmt.Fprint(w, spilled())
	})
	s := startSite(t, false, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		headroomhttp.CallerDeadline(mux).ServeHTTP(w, r)
		fmt.Fprint(w, " ", r.Pattern)
	}))
	form := "--b\r\nContent-Disposition: form-data; name=photo; filename=a.jpg\r\n\r\npixels\r\n--b--\r\n"
	response := s.open("POST /photos", strings.NewReader(form), "Content-Type", "multipart/form-data; boundary=b", "Headroom-Timeout-Ms", "600000")
	if body, _ := io.ReadAll(response.Body); string(body) != "1 POST /photos" {
		t.Errorf("the files on disk and the outer middleware's pattern are %q", body)
	}
	guardtest.Await(t, "the upload is removed", func() bool { return spilled() == 0 })
}
