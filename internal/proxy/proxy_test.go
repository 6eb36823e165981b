package proxy

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/websocket"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/internal/guardtest"
	"github.com/headroom/headroom/rules"
)

// rig is a proxy on a real socket.
type rig struct {
	t       testing.TB
	guard   *headroom.Guard
	address string
	stop    context.CancelFunc
	cut     chan int
}

// limits are a rig's --timeout and --drain.
type limits struct{ timeout, drain time.Duration }

var patient = limits{timeout: time.Minute}

func listen(t testing.TB) *net.TCPListener {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	return listener
}

func start(t testing.TB, upstreamURL string, l limits, options ...headroom.Option) *rig {
	upstream, err := ParseUpstream(upstreamURL)
	if err != nil {
		t.Fatal(err)
	}
	guard, listener := guardtest.New(t, options...), listen(t)
	calls := client.New(guard, client.WithoutCap())
	calls.SetPolicy(client.Policy{Default: client.Settings{NoBreaker: true, NoThrottle: true}})
	handler := New(Config{Guard: guard, Calls: calls, Upstream: upstream, Timeout: l.timeout, Log: slog.New(slog.DiscardHandler)})
	ctx, stop := context.WithCancel(t.Context())
	r := &rig{t, guard, listener.Addr().String(), stop, make(chan int, 1)}
	go func() {
		defer close(r.cut)
		cut, err := Server{Handler: handler, Timeout: l.timeout, Drain: l.drain}.Serve(ctx, listener)
		if err != nil {
			t.Error(err)
		}
		r.cut <- cut
	}()
	t.Cleanup(func() {
		<-r.cut
		handler.Close()
	})
	return r
}

// upstreamOf serves handler over HTTP/1.1 and HTTP/2, and returns its URL.
func upstreamOf(t testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewUnstartedServer(handler)
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

// send writes a request's head as it is given.
func (r *rig) send(lines ...string) net.Conn {
	conn, err := net.Dial("tcp", r.address)
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { conn.Close() })
	conn.SetDeadline(time.Now().Add(20 * time.Second))
	fmt.Fprintf(conn, "%s\r\nHost: shop.example\r\n\r\n", strings.Join(lines, "\r\n"))
	return conn
}

func (r *rig) read(conn net.Conn) *http.Response {
	r.t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		r.t.Fatal(err)
	}
	return response
}

func (r *rig) status(methodAndTarget string) int {
	r.t.Helper()
	conn := r.send(methodAndTarget + " HTTP/1.1")
	defer conn.Close()
	return r.read(conn).StatusCode
}

func text(response *http.Response) string {
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

func TestRequestAndReplyPassUnchanged(t *testing.T) {
	r := start(t, upstreamOf(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header()["Content-Type"], w.Header()["Set-Cookie"] = nil, []string{"a=1", "b=2"}
		w.Header().Set("Trailer", "Checksum")
		w.WriteHeader(201)
		fmt.Fprintln(w, r.Method, r.Host, r.RequestURI, r.Header, string(body), r.Trailer)
		w.Header().Set("Checksum", "out")
	}), patient)
	conn := r.send("PUT //a%2Fb/../c?x=1;y=%zz HTTP/1.1", "Authorization: secret", "X-Forwarded-For: 192.0.2.1",
		"X-Forwarded-Proto: https", "Forwarded: for=192.0.2.1", "Transfer-Encoding: chunked", "Trailer: Checksum")
	io.WriteString(conn, "2\r\nhi\r\n0\r\nChecksum: in\r\n\r\n")
	response := r.read(conn)
	want := "PUT shop.example //a%2Fb/../c?x=1;y=%zz map[Authorization:[secret] Forwarded:[for=192.0.2.1] X-Forwarded-For:[192.0.2.1, 127.0.0.1] " +
		"X-Forwarded-Host:[shop.example] X-Forwarded-Proto:[https]] hi map[Checksum:[in]]\n"
	if got := text(response); got != want {
		t.Errorf("the upstream saw\n%swant\n%s", got, want)
	}
	if response.StatusCode != 201 || len(response.Cookies()) != 2 || response.Header["Content-Type"] != nil || response.Trailer.Get("Checksum") != "out" || response.Close {
		t.Errorf("the client saw %+v", response)
	}
}

func TestHTTP2(t *testing.T) {
	upstream := upstreamOf(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprint(w, r.Proto, " ", string(body))
	})
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	defer transport.CloseIdleConnections()
	for scheme, want := range map[string]string{"http": "HTTP/1.1 hi", "h2c": "HTTP/2.0 hi"} {
		r := start(t, scheme+strings.TrimPrefix(upstream, "http"), patient)
		response, err := (&http.Client{Transport: transport}).Post("http://"+r.address+"/users/7", "text/plain", strings.NewReader("hi"))
		if err != nil {
			t.Fatal(err)
		}
		if got := text(response); response.ProtoMajor != 2 || got != want || guardtest.RouteNames(r.guard)[0] != "POST /users/{id}" {
			t.Errorf("%s: %s got %q under %q", scheme, response.Proto, got, guardtest.RouteNames(r.guard))
		}
	}
}

type echoService struct {
	testpb.UnimplementedTestServiceServer
}

func (echoService) UnaryCall(ctx context.Context, in *testpb.SimpleRequest) (*testpb.SimpleResponse, error) {
	grpc.SetTrailer(ctx, metadata.MD{"seen": metadata.ValueFromIncomingContext(ctx, "key")})
	return &testpb.SimpleResponse{Payload: in.GetPayload()}, status.Error(codes.Code(in.GetResponseStatus().GetCode()), "as asked")
}

func (echoService) FullDuplexCall(stream testpb.TestService_FullDuplexCallServer) error {
	for in, err := stream.Recv(); err == nil; in, err = stream.Recv() {
		stream.Send(&testpb.StreamingOutputCallResponse{Payload: in.GetPayload()})
	}
	return nil
}

func TestGRPC(t *testing.T) {
	listener, server := listen(t), grpc.NewServer()
	testpb.RegisterTestServiceServer(server, echoService{})
	go server.Serve(listener)
	defer server.Stop()
	r := start(t, "http://"+listener.Addr().String(), patient, headroom.WithMaxLimit(1))
	conn, _ := grpc.NewClient(r.address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	defer conn.Close()
	service, payload := testpb.NewTestServiceClient(conn), &testpb.Payload{Body: make([]byte, 100_000)}

	stream, _ := service.FullDuplexCall(t.Context())
	for range 3 {
		stream.Send(&testpb.StreamingOutputCallRequest{Payload: payload})
		if out, err := stream.Recv(); len(out.GetPayload().GetBody()) != len(payload.Body) {
			t.Fatalf("the stream gave %v", err)
		}
	}
	var trailer metadata.MD
	call := func(code codes.Code) error {
		in := &testpb.SimpleRequest{Payload: payload, ResponseStatus: &testpb.EchoStatus{Code: int32(code)}}
		_, err := service.UnaryCall(metadata.AppendToOutgoingContext(t.Context(), "key", "k"), in, grpc.Trailer(&trailer))
		return err
	}
	for _, code := range []codes.Code{codes.OK, codes.NotFound, codes.ResourceExhausted} {
		if err := call(code); status.Code(err) != code || fmt.Sprint(trailer["seen"]) != "[k]" {
			t.Errorf("asked for %v beside an open stream, got %v, %v", code, err, trailer)
		}
	}
	stream.CloseSend()
	if _, err := stream.Recv(); err != io.EOF {
		t.Errorf("the stream ended with %v", err)
	}
	guardtest.AwaitIdle(t, r.guard)
	if route := guardtest.Route(r.guard, testpb.TestService_UnaryCall_FullMethodName); route.Success != 1 || route.Ignored != 2 {
		t.Errorf("counted as %+v", route)
	}

	permit, _ := r.guard.Acquire(t.Context(), headroom.Request{})
	if err := call(codes.OK); status.Code(err) != codes.ResourceExhausted || len(trailer["grpc-retry-pushback-ms"]) != 1 {
		t.Errorf("with the cap full: %v, %v", err, trailer)
	}
	permit.Done(nil)
	server.Stop()
	if err := call(codes.OK); status.Code(err) != codes.Unavailable {
		t.Errorf("with the upstream gone: %v", err)
	}
}

func echoSockets(t *testing.T) string {
	return upstreamOf(t, websocket.Handler(func(socket *websocket.Conn) { io.Copy(socket, socket) }).ServeHTTP)
}

func (r *rig) openSocket() (echoes func() bool) {
	socket, err := websocket.Dial("ws://"+r.address+"/chat", "", "http://shop.example")
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { socket.Close() })
	return func() bool {
		var reply string
		return websocket.Message.Send(socket, "hi") == nil && websocket.Message.Receive(socket, &reply) == nil && reply == "hi"
	}
}

func TestWebSocketsHoldNoSlot(t *testing.T) {
	upstream := echoSockets(t)
	for _, scheme := range []string{"http", "h2c"} {
		r := start(t, scheme+strings.TrimPrefix(upstream, "http"), patient, headroom.WithMaxLimit(1))
		for i := range 5 {
			if !r.openSocket()() {
				t.Errorf("%s: socket %d does not echo", scheme, i)
			}
		}
	}
}

func TestReplyStreamsWhileTheBodyIsStillComing(t *testing.T) {
	r := start(t, upstreamOf(t, func(w http.ResponseWriter, r *http.Request) {
		http.NewResponseController(w).EnableFullDuplex()
		for lines := bufio.NewScanner(r.Body); lines.Scan(); {
			fmt.Fprintln(w, lines.Text())
			w.(http.Flusher).Flush()
		}
	}), patient)
	conn := r.send("POST / HTTP/1.1", "Transfer-Encoding: chunked")
	io.WriteString(conn, "4\r\none\n\r\n")
	response := r.read(conn)
	io.WriteString(conn, "4\r\ntwo\n\r\n0\r\n\r\n")
	if got := text(response); got != "one\ntwo\n" {
		t.Errorf("got %q", got)
	}
}

func TestWhatEachEndingSaysAboutLoad(t *testing.T) {
	upstream := upstreamOf(t, func(w http.ResponseWriter, r *http.Request) {
		var status int
		if _, err := fmt.Sscanf(r.URL.Path, "/%d", &status); err == nil {
			w.WriteHeader(status)
			return
		}
		io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	// A closed port could be another test's by the time it is dialled. This connection holds one on which nothing listens.
	holder, err := net.Dial("tcp", strings.TrimPrefix(upstream, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { holder.Close() })
	// The timeout also bounds each write, which must outlast a pause of a busy machine.
	hasty := limits{timeout: 2 * time.Second}
	for _, c := range []struct {
		upstream string
		limits   limits
		head     string
		status   int
		want     headroom.Outcome
	}{
		{upstream, patient, "GET /200 HTTP/1.1", 200, headroom.OutcomeSuccess},
		{upstream, patient, "GET /404 HTTP/1.1", 404, headroom.OutcomeIgnored},
		{upstream, patient, "GET /500 HTTP/1.1", 500, admit.OutcomeFailed},
		{upstream, patient, "GET /429 HTTP/1.1", 429, headroom.OutcomeIgnored},
		{upstream, patient, "GET /503 HTTP/1.1", 503, admit.OutcomeFailed},
		{upstream, hasty, "GET /hang HTTP/1.1", 504, headroom.OutcomeOverloaded},
		{upstream, hasty, "POST /stalled HTTP/1.1\r\nContent-Length: 5", 400, headroom.OutcomeIgnored},
		{"http://" + holder.LocalAddr().String(), patient, "GET / HTTP/1.1", 502, admit.OutcomeFailed},
	} {
		t.Run(fmt.Sprint(c.status), func(t *testing.T) {
			t.Parallel()
			outcomes := guardtest.NewOutcomes()
			r := start(t, c.upstream, c.limits, headroom.WithChecks(outcomes))
			if status, got := r.read(r.send(c.head)).StatusCode, <-outcomes; status != c.status || got != c.want {
				t.Errorf("%q got %d and ended as %v, want %d and %v", c.head, status, got, c.status, c.want)
			}
		})
	}
}

func TestDepartedClientsAreNotFailures(t *testing.T) {
	arrived, outcomes := make(chan bool), guardtest.NewOutcomes()
	r := start(t, upstreamOf(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hang" {
			arrived <- true
			<-r.Context().Done()
		}
	}), patient, headroom.WithChecks(outcomes))
	var longest time.Duration
	for i := range 50 {
		sent := time.Now()
		conn := r.send("GET /hang HTTP/1.1")
		<-arrived
		conn.Close()
		got := <-outcomes
		// Where a busy machine made clients wait this long, their leaving is rightly taken for overload.
		longest = max(longest, time.Since(sent))
		if got != headroom.OutcomeIgnored && (got != headroom.OutcomeOverloaded || longest < 100*time.Millisecond) {
			t.Fatalf("request %d ended as %v", i, got)
		}
	}
	if status := r.status("GET /"); status != 200 {
		t.Errorf("the next request got %d", status)
	}
}

func TestAnUpgradeToHTTP2IsDeclined(t *testing.T) {
	r := start(t, upstreamOf(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Header["Upgrade"], r.Header["Connection"])
	}), patient)
	if got := text(r.read(r.send("GET / HTTP/1.1", "Connection: Upgrade", "Upgrade: h2c", "HTTP2-Settings: AAMAAABk"))); got != "[] []" {
		t.Errorf("the upstream was offered %s", got)
	}
}

func TestClientThatStopsReadingIsDropped(t *testing.T) {
	dropped := make(chan bool)
	r := start(t, upstreamOf(t, func(w http.ResponseWriter, _ *http.Request) {
		for _, err := w.Write(nil); err == nil; {
			_, err = w.Write(make([]byte, 1<<20))
		}
		close(dropped)
	}), limits{timeout: 500 * time.Millisecond})
	r.send("GET / HTTP/1.1")
	<-dropped
	guardtest.AwaitIdle(t, r.guard)
}

func TestNoSpellingOfAPathEscapesItsRule(t *testing.T) {
	var reached atomic.Int32
	r := start(t, upstreamOf(t, func(http.ResponseWriter, *http.Request) { reached.Add(1) }), patient)
	live, err := rules.Watch(t.Context(), r.guard, rules.FromText("version: 1\nlimits:\n  - {name: a, match: GET /a/, rate: 1/h}\n"))
	if err != nil {
		t.Fatal(err)
	}
	defer live.Close()
	r.status("GET /a/x")
	for _, line := range []string{
		"GET /a/x", "HEAD /a/x", "GET //a/x", "GET /a//x", "GET /b/../a/x", "GET /a/../a/x", "GET /./a/x", "GET /%61/x",
		"GET /b/%2e%2e/a/x", "GET /a%2Fx", "GET /a;v=1/x", "GET /b/..;/a/x", `GET /a\x`, "GET /a/../b", "GET /healthz/../a/x",
		"GET http://other.example/a/x", "GET x:http://shop.example/a/x", "GET x:/a/x", "CONNECT /a/x",
	} {
		if status := r.status(line); reached.Swap(1) != 1 {
			t.Errorf("%s reached the upstream and got %d", line, status)
		}
	}
	if status := r.status("GET /b"); status != 200 {
		t.Errorf("another path got %d", status)
	}
}

func TestDrainWaitsForAWebSocketAndThenCutsItOff(t *testing.T) {
	upstream := echoSockets(t)
	r := start(t, upstream, limits{time.Minute, time.Second})
	echoes := r.openSocket()
	stopped := time.Now()
	r.stop()
	if cut := <-r.cut; cut != 1 || time.Since(stopped) < time.Second {
		t.Errorf("%d were cut off after %v", cut, time.Since(stopped))
	}
	guardtest.Await(t, "the socket is closed", func() bool { return !echoes() })
}

func TestParseUpstreamNamesWhatIsWrong(t *testing.T) {
	for input, want := range map[string]string{
		"localhost:8080": "scheme", "127.0.0.1:8080": "scheme", "": "scheme", "ftp://host": `"ftp"`,
		"http://host/api": "path", "http://user:secret@host": "user",
	} {
		if _, err := ParseUpstream(input); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q gives %v", input, err)
		}
	}
	if got, err := ParseUpstream(" HTTP://host:80/ "); got != (Upstream{scheme: "http", host: "host:80"}) {
		t.Errorf("got %+v, %v", got, err)
	}
}
