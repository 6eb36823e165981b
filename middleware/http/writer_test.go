package headroomhttp_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/internal/guardtest"
	headroomhttp "github.com/headroom/headroom/middleware/http"
)

// rawConn is an HTTP/1.1 client that sends and reads only when told to.
type rawConn struct {
	net.Conn
	t *testing.T
}

func (s site) dial(lines ...string) rawConn {
	conn, err := net.Dial("tcp", s.Listener.Addr().String())
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { conn.Close() })
	conn.SetDeadline(time.Now().Add(20 * time.Second))
	fmt.Fprintf(conn, "%s\r\nHost: test\r\n\r\n", strings.Join(lines, "\r\n"))
	return rawConn{conn, s.t}
}

func (c rawConn) reply() *http.Response {
	c.t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(c), nil)
	if err != nil {
		c.t.Fatal(err)
	}
	return response
}

// startWithOneSlot serves handler at /long, and nothing at /short, under a cap of one.
func startWithOneSlot(t *testing.T, http2 bool, handler http.HandlerFunc) (site, *headroom.Guard) {
	guard, mux := guardtest.New(t, headroom.WithMaxLimit(1)), http.NewServeMux()
	mux.Handle("/long", handler)
	mux.HandleFunc("/short", answerOK)
	return startSite(t, http2, headroomhttp.Middleware(guard)(mux)), guard
}

func (s site) awaitFreeSlot() {
	s.t.Helper()
	guardtest.Await(s.t, "a short request passes", func() bool { return s.status("GET /short") == 200 })
}

func TestEventStreamsReachTheClientAndHoldNoSlot(t *testing.T) {
	onBothVersions(t, func(t *testing.T, http2 bool) {
		s, guard := startWithOneSlot(t, http2, func(w http.ResponseWriter, r *http.Request) {
			io.WriteString(w, "data: hello\n")
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		})
		for i := range 50 {
			if line, _ := bufio.NewReader(s.open("GET /long", nil).Body).ReadString('\n'); line != "data: hello\n" {
				t.Fatalf("stream %d read %q", i, line)
			}
		}
		if got := s.status("GET /short"); got != 200 {
			t.Errorf("beside 50 streams: %d", got)
		}
		s.CloseClientConnections()
		guardtest.AwaitIdle(t, guard)
		if route := guardtest.Route(guard, "/long"); route.Success != 50 {
			t.Errorf("counted as %+v", route)
		}
	})
}

func TestHijacking(t *testing.T) {
	onBothVersions(t, func(t *testing.T, http2 bool) {
		s, _ := startWithOneSlot(t, http2, func(w http.ResponseWriter, _ *http.Request) {
			hijacker, ok := w.(http.Hijacker)
			if !ok {
				w.WriteHeader(501)
				return
			}
			conn, buffers, _ := hijacker.Hijack()
			defer conn.Close()
			io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\n\r\n")
			io.Copy(conn, buffers)
		})
		if http2 {
			if got := s.status("GET /long"); got != 501 {
				t.Errorf("HTTP/2 claims to hijack: %d", got)
			}
			return
		}
		conn := s.dial("GET /long HTTP/1.1")
		if upgraded, short := conn.reply().StatusCode, s.status("GET /short"); upgraded != 101 || short != 200 {
			t.Fatalf("the upgrade got %d, and a request beside it %d", upgraded, short)
		}
		io.WriteString(conn, "echo\n")
		if line, _ := bufio.NewReader(conn).ReadString('\n'); line != "echo\n" {
			t.Errorf("read %q", line)
		}
	})
}

func TestResponseControllerReachesTheConnection(t *testing.T) {
	onBothVersions(t, func(t *testing.T, http2 bool) {
		s, _ := startWithOneSlot(t, http2, func(w http.ResponseWriter, r *http.Request) {
			http.NewResponseController(w).SetReadDeadline(time.Now().Add(10 * time.Millisecond))
			if _, err := io.ReadAll(r.Body); errors.Is(err, os.ErrDeadlineExceeded) {
				w.WriteHeader(408)
			}
		})
		stalled, end := io.Pipe()
		defer end.Close()
		if got := s.open("POST /long", stalled).StatusCode; got != 408 {
			t.Errorf("got %d", got)
		}
	})
}

func TestSlowUploaderHoldsNoSlot(t *testing.T) {
	reading := make(chan bool)
	s, _ := startWithOneSlot(t, false, func(w http.ResponseWriter, r *http.Request) {
		reading <- true
		io.Copy(w, r.Body)
	})
	upload := s.dial("POST /long HTTP/1.1", "Content-Length: 4")
	<-reading
	s.awaitFreeSlot()
	io.WriteString(upload, "late")
	if body, _ := io.ReadAll(upload.reply().Body); string(body) != "late" {
		t.Errorf("the upload came back as %q", body)
	}
}

func TestSlowReaderHoldsNoSlot(t *testing.T) {
	content, path := bytes.Repeat([]byte("x"), 32<<20), filepath.Join(t.TempDir(), "large")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	for name, handler := range map[string]http.HandlerFunc{
		"write": func(w http.ResponseWriter, _ *http.Request) { w.Write(content) },
		"file":  func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, path) },
		"copy": func(w http.ResponseWriter, _ *http.Request) {
			io.Copy(w, io.LimitReader(bytes.NewReader(content), 1<<30))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, _ := startWithOneSlot(t, false, handler)
			download := s.open("GET /long", nil)
			s.awaitFreeSlot()
			if length, err := io.Copy(io.Discard, download.Body); length != int64(len(content)) {
				t.Errorf("read %d bytes, %v", length, err)
			}
		})
	}
}

func TestLongPollThatDetachesHoldsNoSlot(t *testing.T) {
	detached := make(chan bool)
	s, _ := startWithOneSlot(t, false, func(w http.ResponseWriter, r *http.Request) {
		detached <- headroomhttp.Detach(w)
		<-r.Context().Done()
	})
	s.dial("GET /long HTTP/1.1")
	if !<-detached || s.status("GET /short") != 200 {
		t.Error("the poll kept its slot")
	}
	if headroomhttp.Detach(httptest.NewRecorder()) {
		t.Error("an unguarded request was detached")
	}
}

func TestUnreadExpectedBodyIsNotWaitedFor(t *testing.T) {
	s, _ := startWithOneSlot(t, false, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, strings.Repeat("no ", 5000), http.StatusForbidden)
	})
	if response := s.dial("POST /long HTTP/1.1", "Content-Length: 100", "Expect: 100-continue").reply(); response.StatusCode != 403 || !response.Close {
		t.Errorf("got %d, close %v", response.StatusCode, response.Close)
	}
}

// net/http leaves a large body alone when the reply begins, if it can see the body's type.
func TestLargeBodyStaysWholeWhenTheReplyBeginsFirst(t *testing.T) {
	s, _ := startWithOneSlot(t, false, func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		length, _ := io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, length)
	})
	upload := s.dial("POST /long HTTP/1.1", "Content-Length: 1000000")
	go upload.Write(make([]byte, 1_000_000))
	if got, _ := io.ReadAll(upload.reply().Body); string(got) != "1000000" {
		t.Errorf("the handler read %s bytes", got)
	}
}

func TestFlushedGRPCErrorIsNoLatencySample(t *testing.T) {
	s, guard := startWithOneSlot(t, true, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Grpc-Status", "16")
		w.(http.Flusher).Flush()
	})
	s.fetch("POST /long", "Content-Type", "application/grpc")
	guardtest.AwaitIdle(t, guard)
	if route := guardtest.Route(guard, "/long"); route.Ignored != 1 || route.Latency != 0 {
		t.Errorf("counted as %+v", route)
	}
}

func TestDetachFreesTheSlotOfEveryGuard(t *testing.T) {
	outer, inner := guardtest.New(t, headroom.WithMaxLimit(1)), guardtest.New(t, headroom.WithMaxLimit(1))
	poll := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		headroomhttp.Detach(w)
		for _, guard := range []*headroom.Guard{outer, inner} {
			if err := guard.Do(r.Context(), headroom.Request{}, func(context.Context) error { return nil }); err != nil {
				t.Error(err)
			}
		}
	})
	startSite(t, false, headroomhttp.Middleware(outer)(headroomhttp.Middleware(inner)(poll))).fetch("GET /")
}

// slowPeer takes a while over each read and write.
type slowPeer struct {
	*httptest.ResponseRecorder
	delay time.Duration
}

func (p slowPeer) Read(b []byte) (int, error) {
	time.Sleep(p.delay)
	return copy(b, strings.Repeat("x", 4096)), io.EOF
}

func (p slowPeer) Write(b []byte) (int, error) { time.Sleep(p.delay); return len(b), nil }

func TestOnlyTheServersOwnTimeIsLatency(t *testing.T) {
	const work = 10 * time.Millisecond
	for name, handler := range map[string]http.HandlerFunc{
		"upload":   func(_ http.ResponseWriter, r *http.Request) { io.ReadAll(r.Body); time.Sleep(work) },
		"download": func(w http.ResponseWriter, _ *http.Request) { time.Sleep(work); w.Write(make([]byte, 8192)) },
		"relay":    func(w http.ResponseWriter, _ *http.Request) { io.Copy(w, slowPeer{delay: work}) },
		"stream": func(w http.ResponseWriter, _ *http.Request) {
			time.Sleep(work)
			w.Header().Set("Content-Type", "text/event-stream")
			io.WriteString(w, "data: hello\n\n")
			time.Sleep(time.Hour)
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				guard := guardtest.New(t, headroom.WithoutSystem())
				guarded, peer := headroomhttp.Middleware(guard)(handler), slowPeer{httptest.NewRecorder(), time.Minute}
				for range 3 {
					guarded.ServeHTTP(peer, httptest.NewRequest("POST", "/", peer))
				}
				if got := guardtest.Route(guard, "POST /").Latency; got.Round(time.Millisecond) != work {
					t.Errorf("latency is %v, want %v", got, work)
				}
			})
		})
	}
}
