// Package servetest holds each router's example to the same behaviour.
package servetest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/internal/guardtest"
)

// Greets checks a handler that greets at /users/NAME, under the given route.
func Greets(t *testing.T, build func(*headroom.Guard) http.Handler, route string) {
	guard := guardtest.New(t, headroom.WithMaxLimit(1))
	server := httptest.NewServer(build(guard))
	defer server.Close()
	expect := func(path string, status int, start string) {
		t.Helper()
		response, err := server.Client().Get(server.URL + path)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		if body, _ := io.ReadAll(response.Body); response.StatusCode != status || !strings.HasPrefix(string(body), start) || status != http.StatusOK && strings.Contains(string(body), "hello") {
			t.Errorf("%s got %d %q", path, response.StatusCode, body)
		}
	}
	expect("/users/ada", http.StatusOK, "hello ada")
	expect("/users/bob", http.StatusOK, "hello bob")
	expect("/junk", http.StatusNotFound, "404")
	permit, _ := guard.Acquire(t.Context(), headroom.Request{Route: route})
	defer permit.Done(nil)
	expect("/users/ada", http.StatusTooManyRequests, `{"code":"overload"`)

	if names := guardtest.RouteNames(guard); !slices.Equal(names, []string{route, "unmatched"}) {
		t.Errorf("routes are %q", names)
	}
	if users, junk := guardtest.Route(guard, route), guardtest.Route(guard, "unmatched"); users.Success != 2 || users.Refused != 1 || junk.Ignored != 1 {
		t.Errorf("counted as %+v and %+v", users, junk)
	}
}
