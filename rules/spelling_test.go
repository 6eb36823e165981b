package rules_test

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"strings"
	"testing"

	headroomhttp "github.com/headroom/headroom/middleware/http"
)

// Each router answers 418 if a request reaches its GET /admin/{id}.
func routers() map[string]http.Handler {
	reach := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) }
	on := func(read func(*http.Request) string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if parts := strings.Split(read(r), "/"); len(parts) == 3 && parts[1] == "admin" && parts[2] != "" {
				reach(w, r)
			}
		}
	}
	parameters := regexp.MustCompile(`;[^/]*`)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /admin/{id}", reach)
	return map[string]http.Handler{
		"ServeMux":         mux,
		"raw":              on(func(r *http.Request) string { return r.URL.EscapedPath() }),
		"decodes":          on(func(r *http.Request) string { return r.URL.Path }),
		"cleans":           on(func(r *http.Request) string { return path.Clean(r.URL.Path) }),
		"cleans escaped":   on(func(r *http.Request) string { return path.Clean(r.URL.EscapedPath()) }),
		"ignores case":     on(func(r *http.Request) string { return strings.TrimSuffix(strings.ToLower(r.URL.Path), "/") }),
		"takes backslash":  on(func(r *http.Request) string { return path.Clean(strings.ReplaceAll(r.URL.Path, `\`, "/")) }),
		"drops parameters": on(func(r *http.Request) string { return path.Clean(parameters.ReplaceAllString(r.URL.EscapedPath(), "")) }),
	}
}

func TestNoSpellingOfAPathEscapesItsRule(t *testing.T) {
	s := serve(t, `routes: [{match: /open/, exempt: true}]
limits: [{name: closed, match: "GET /admin/{id}", rate: 0/s}]`)
	segments := []string{"admin", "admin", "%61dmin", "ADMIN", "admin;x", "7", "7", "open", "", ".", "..", "%2e%2E", "..;x"}
	slashes := []string{"/", "/", "/", "/", "%2F", "%2f", "%5C"}
	for name, router := range routers() {
		random := rand.New(rand.NewPCG(1, 2))
		pick := func(from []string) string { return from[random.IntN(len(from))] }
		server := httptest.NewServer(headroomhttp.Middleware(s.Guard)(router))
		connection, err := net.Dial("tcp", server.Listener.Addr().String())
		must(t, err)
		replies := bufio.NewReader(connection)
		status := func(method, target string) int {
			fmt.Fprintf(connection, "%s %s HTTP/1.1\r\nHost: a\r\n\r\n", method, target)
			reply, err := http.ReadResponse(replies, &http.Request{Method: method})
			must(t, err)
			must(t, reply.Body.Close())
			return reply.StatusCode
		}
		for _, target := range []string{"/admin/7", "//admin/7", "/admin/../admin/7", "/%61dmin/7", "/open/../admin/7", "http://a/admin/7"} {
			if get, head := status("GET", target), status("HEAD", target); get != http.StatusTooManyRequests || head != get {
				t.Errorf("%s, %s: got %d and %d for HEAD, want 429", name, target, get, head)
			}
		}
		for _, target := range []string{"/admin", "/admin/", "/admin/7/8", "/administer/7", "/open/admin/7"} {
			if status("GET", target) == http.StatusTooManyRequests {
				t.Errorf("%s: %s was refused", name, target)
			}
		}
		for range 1000 {
			target := "/" + pick(segments)
			for range 1 + random.IntN(4) {
				target += pick(slashes) + pick(segments)
			}
			if status("GET", target) == http.StatusTeapot {
				t.Errorf("%s: %s reached the handler", name, target)
			}
		}
		must(t, connection.Close())
		server.Close()
	}
}
