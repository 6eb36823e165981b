package headroomhttp_test

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/internal/guardtest"
	headroomhttp "github.com/headroom/headroom/middleware/http"
)

// BenchmarkInProcess gives what the middleware adds: each case less its "bare".
func BenchmarkInProcess(b *testing.B) {
	middleware := headroomhttp.Middleware(guardtest.New(b))
	for _, target := range [][3]string{{"fixed", "POST", "/orders"}, {"wildcard", "GET", "/users/42"}} {
		for _, c := range []struct {
			name    string
			handler http.Handler
		}{{"bare", shopMux()}, {"mux", middleware(shopMux())}, {"hidden", middleware(hideMux(shopMux()))}} {
			b.Run(target[0]+"/"+c.name, func(b *testing.B) {
				w, r := httptest.NewRecorder(), httptest.NewRequest(target[1], target[2], nil)
				b.ReportAllocs()
				for b.Loop() {
					r.Pattern = ""
					c.handler.ServeHTTP(w, r)
				}
			})
		}
	}
}

// BenchmarkOverSocket compares a refusal with an empty 200 from an unguarded
// server. The client parses little, so that the time is mostly the server's.
func BenchmarkOverSocket(b *testing.B) {
	refusing := guardtest.New(b, guardtest.Refusing(&headroom.Refusal{Reason: admit.ReasonOverload, RetryAfter: time.Second}))
	for name, handler := range map[string]http.Handler{
		"bare":     shopMux(),
		"admitted": headroomhttp.Middleware(guardtest.New(b))(shopMux()),
		"refused":  headroomhttp.Middleware(refusing)(shopMux()),
	} {
		b.Run(name, func(b *testing.B) {
			server := httptest.NewServer(handler)
			defer server.Close()
			conn, err := net.Dial("tcp", server.Listener.Addr().String())
			if err != nil {
				b.Fatal(err)
			}
			defer conn.Close()
			replies := bufio.NewReader(conn)
			b.ReportAllocs()
			for b.Loop() {
				io.WriteString(conn, "POST /orders HTTP/1.1\r\nHost: test\r\nUser-Agent: bench\r\n\r\n")
				skipReply(b, replies)
			}
		})
	}
}

func skipReply(b *testing.B, replies *bufio.Reader) {
	for length := 0; ; {
		line, err := replies.ReadSlice('\n')
		if err != nil {
			b.Fatal(err)
		}
		if value, ok := strings.CutPrefix(string(line), "Content-Length: "); ok {
			length, _ = strconv.Atoi(strings.TrimSpace(value))
		} else if len(line) == len("\r\n") {
			replies.Discard(length)
			return
		}
	}
}

func TestAdmittedRequestAllocatesOnlyItsWriter(t *testing.T) {
	guarded := headroomhttp.Middleware(guardtest.New(t))(shopMux())
	w, r := httptest.NewRecorder(), httptest.NewRequest("POST", "/orders", strings.NewReader("{}"))
	if allocs := testing.AllocsPerRun(1000, func() { guarded.ServeHTTP(w, r) }); allocs > 1 {
		t.Errorf("%v allocations", allocs)
	}
}
