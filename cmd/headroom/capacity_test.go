package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/headroom/headroom/rules"
)

func runCapacity(t *testing.T, args ...string) (status int, out, log string) {
	var stdout, stderr strings.Builder
	status = run(t.Context(), append([]string{"capacity"}, args...), streams{&stdout, &stderr})
	return status, stdout.String(), stderr.String()
}

func TestCapacitySendsTheRequestItWasGiven(t *testing.T) {
	t.Parallel()
	server := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		user, password, _ := r.BasicAuth()
		got := fmt.Sprintf("%s %s %s %s %s:%s %s", r.Method, r.Host, r.RequestURI, r.Header["Accept"], user, password, body)
		if want := `PUT shop.test /orders/?q=a%20b [a, b c] ann:secret {"sku": 7}`; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}))
	defer server.Close()
	body := filepath.Join(t.TempDir(), "order.json")
	os.WriteFile(body, []byte(`{"sku": 7}`), 0o600)

	status, out, log := runCapacity(t, strings.Replace(server.URL, "//", "//ann:secret@", 1)+"/orders/?q=a b", "-k", "-X", "put",
		"-H", "Accept: a, b", "-H", "accept:c", "-H", "Host: shop.test", "-d", "@"+body,
		"--json", "--max-rate", "20", "--step", "100ms", "--target", "10s", "--max-time", "5m")
	var report capacityReport
	if err := json.Unmarshal([]byte(out), &report); status != 0 || err != nil {
		t.Fatalf("status %d, %v:\n%s%s", status, err, out, log)
	}
	if report.Capacity <= 0 || report.Capacity > 20 || len(report.Curve) < 2 || !strings.Contains(report.Rule, "PUT /orders/{$}") {
		t.Errorf("got %s", out)
	}
	if !strings.Contains(log, capacityStepHeader) || strings.Contains(out+log, "secret") {
		t.Errorf("want progress and no password, got:\n%s%s", out, log)
	}
}

func TestCapacityExplainsBadInput(t *testing.T) {
	mux := http.NewServeMux()
	mux.Handle("/old", http.RedirectHandler("/new", http.StatusFound))
	mux.HandleFunc("/full", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) })
	mux.HandleFunc("/broken", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	mux.HandleFunc("/hung", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	server := httptest.NewServer(mux)
	defer server.Close()
	for want, args := range map[string][]string{
		"needs http://":       {server.Listener.Addr().String()},
		"404 Not Found":       {server.URL + "/missing"},
		"give the final URL":  {server.URL + "/old"},
		"overloaded already":  {server.URL + "/full"},
		"the service is up":   {server.URL + "/broken"},
		"no reply within":     {server.URL + "/hung", "--max-time", "200ms", "--step", "100ms"},
		"'Name: value'":       {server.URL, "-H", "Accept"},
		"on one line":         {server.URL, "-H", "A: b\r\nC: d"},
		"--method is":         {server.URL, "-X", "GET /"},
		"--body:":             {server.URL, "-d", "@" + filepath.Join(t.TempDir(), "missing")},
		"--max-rate is NaN":   {server.URL, "--max-rate", "NaN"},
		"--max-rate is 0":     {server.URL, "--max-rate", "0"},
		"--target is -1s":     {server.URL, "--target=-1s"},
		"--step is 0s":        {server.URL, "--step", "0s"},
		"--max-time is 2s, t": {server.URL, "--max-time", "2s"},
	} {
		if status, out, log := runCapacity(t, args...); status != 1 || out != "" || !strings.Contains(log, want) {
			t.Errorf("%q: status %d, printed %q and %q; want an error with %q", args, status, out, log, want)
		}
	}
}

func TestCapacityRuleIsSeventyPercentAndMatchesTheURL(t *testing.T) {
	for _, c := range []struct {
		path     string
		capacity float64
		want     string
	}{
		{"", 50_000, "35000/s"},
		{"/orders/", 150, "105/s"},
		{"/a%20b/{id}?x=1", 2, "84/m"},
		{"/caf%C3%A9/%23:", 0.1, "4/m"},
	} {
		request := httptest.NewRequest(http.MethodGet, "http://shop.test"+c.path, nil)
		steps := []capacityStep{{Rate: c.capacity, Sent: 9, OnTime: 9, Verdict: verdictOK}}
		report, _ := newCapacityReport(capacityFound{c.capacity, endService, time.Second, steps}, request)
		var text strings.Builder
		report.writeText(&text)
		file, err := rules.Parse([]byte(text.String()[strings.Index(text.String(), "version: 1"):]))
		if err != nil || file.Limits[0].Rate.String() != c.want {
			t.Fatalf("%v; want a rule of %s in:\n%s", err, c.want, &text)
		}
		mux := http.NewServeMux()
		mux.Handle(file.Limits[0].Match[0], http.NotFoundHandler())
		if _, pattern := mux.Handler(request); c.path != "" && pattern != file.Limits[0].Match[0] {
			t.Errorf("%q does not match %s", file.Limits[0].Match[0], c.path)
		}
	}
}
