package load

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const patient = 30 * time.Second

// serve starts a server that counts its connections.
func serve(t *testing.T, start func(*httptest.Server), handler http.HandlerFunc) (*httptest.Server, *atomic.Int64) {
	server, connections := httptest.NewUnstartedServer(handler), &atomic.Int64{}
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	start(server)
	t.Cleanup(server.Close)
	return server, connections
}

func senderTo(t *testing.T, server *httptest.Server, method, body string) *HTTP {
	request, _ := http.NewRequest(method, server.URL, strings.NewReader(body))
	sender, err := NewHTTP(server.Client().Transport.(*http.Transport).TLSClientConfig, request)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(sender.Close)
	return sender
}

func TestReplies(t *testing.T) {
	large := strings.Repeat("x", 4<<20)
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
	}
	cases := []struct {
		name, method, body string
		handler            http.HandlerFunc
		want               Outcome
		connections        int64
	}{
		{"empty", "GET", "", status(200), Succeeded, 1},
		{"no content", "GET", "", status(204), Succeeded, 1},
		{"early hints", "GET", "", status(103), Succeeded, 1},
		{"too many requests", "GET", "", status(429), Refused, 1},
		{"unavailable", "GET", "", status(503), Refused, 1},
		{"redirect", "GET", "", status(302), Failed, 1},
		{"server error", "GET", "", status(500), Failed, 1},
		{"head", "HEAD", "", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "9") }, Succeeded, 1},
		{"chunked", "GET", "", func(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, large) }, Succeeded, 1},
		{"connection close", "GET", "", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Connection", "close") }, Succeeded, 3},
		{"truncated", "GET", "", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "9") }, Failed, 3},
		{"aborted", "POST", "x", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, Failed, 3},
		{"large upload", "POST", large, func(w http.ResponseWriter, r *http.Request) {
			if body, _ := io.ReadAll(r.Body); string(body) != large {
				w.WriteHeader(400)
			}
		}, Succeeded, 1},
	}
	for scheme, start := range map[string]func(*httptest.Server){"http": (*httptest.Server).Start, "https": (*httptest.Server).StartTLS} {
		for _, c := range cases {
			t.Run(scheme+" "+c.name, func(t *testing.T) {
				server, connections := serve(t, start, c.handler)
				sender := senderTo(t, server, c.method, c.body)
				for range 3 {
					if result := collect(t.Context(), sender, patient, Arrival{})[0]; result.Outcome != c.want {
						t.Fatalf("got %+v, want outcome %d", result, c.want)
					}
				}
				if connections.Load() != c.connections {
					t.Errorf("used %d connections, want %d", connections.Load(), c.connections)
				}
			})
		}
	}
}

func TestOpensAConnectionForEachCallInFlight(t *testing.T) {
	const calls = 50
	var arrived sync.WaitGroup
	arrived.Add(calls)
	server, _ := serve(t, (*httptest.Server).Start, func(http.ResponseWriter, *http.Request) { arrived.Done(); arrived.Wait() })
	for _, result := range collect(t.Context(), senderTo(t, server, "GET", ""), patient, make([]Arrival, calls)...) {
		if result.Outcome != Succeeded {
			t.Fatalf("got %+v", result)
		}
	}
}

func TestHangsUpAtTheDeadline(t *testing.T) {
	// Closing the server waits for this handler, and so for the hang-up.
	server, _ := serve(t, (*httptest.Server).Start, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	result := collect(t.Context(), senderTo(t, server, "GET", ""), 200*time.Millisecond, Arrival{})[0]
	server.Close()
	if result.Outcome != TimedOut || result.Latency < 200*time.Millisecond {
		t.Errorf("got %+v, want a timeout after 200ms", result)
	}
}

func TestSurvivesAServerThatClosesIdleConnections(t *testing.T) {
	server, _ := serve(t, (*httptest.Server).Start, func(http.ResponseWriter, *http.Request) {})
	sender := senderTo(t, server, "GET", "")
	for range 100 {
		if result := collect(t.Context(), sender, patient, Arrival{})[0]; result.Outcome != Succeeded {
			t.Fatalf("got %+v", result)
		}
		server.CloseClientConnections()
	}
}

func TestCloseFailsCallsInFlight(t *testing.T) {
	arrived := make(chan struct{})
	server, _ := serve(t, (*httptest.Server).Start, func(_ http.ResponseWriter, r *http.Request) { close(arrived); <-r.Context().Done() })
	sender := senderTo(t, server, "GET", "")
	go func() { <-arrived; sender.Close() }()
	if result := collect(t.Context(), sender, patient, Arrival{})[0]; result.Outcome != Failed {
		t.Errorf("got %+v, want a failure", result)
	}
}
