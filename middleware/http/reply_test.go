package headroomhttp_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/internal/guardtest"
	headroomhttp "github.com/headroom/headroom/middleware/http"
)

func writtenRefusal(refusal headroom.Refusal) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	headroomhttp.WriteRefusal(reply, httptest.NewRequest("GET", "/", nil), &refusal)
	return reply
}

func TestEveryReasonHasItsStatus(t *testing.T) {
	for reason, want := range map[admit.Reason]int{
		admit.ReasonOverload: 429, admit.ReasonDeadline: 429, admit.ReasonSystem: 429, admit.ReasonRateLimit: 429,
		admit.ReasonConcurrency: 429, admit.ReasonThrottled: 429, admit.ReasonDownstream: 429, "mine": 429,
		admit.ReasonBreakerOpen: 503, admit.ReasonFeatureOff: 503, admit.ReasonClosed: 503, admit.ReasonDenied: 403,
	} {
		if got := writtenRefusal(headroom.Refusal{Reason: reason}).Code; got != want {
			t.Errorf("%s is %d, want %d", reason, got, want)
		}
	}
}

func TestRefusalReplies(t *testing.T) {
	for _, c := range []struct {
		refusal          headroom.Refusal
		retryAfter, body string
	}{
		{headroom.Refusal{Reason: admit.ReasonRateLimit, RetryAfter: time.Minute}, "60", `{"code":"rate_limit","message":"retry in 60 seconds"}`},
		{headroom.Refusal{Reason: admit.ReasonRateLimit, RetryAfter: 10 * time.Millisecond}, "1", `{"code":"rate_limit","message":"retry in 1 second"}`},
		{headroom.Refusal{Reason: admit.ReasonRateLimit}, "", `{"code":"rate_limit","message":"request refused"}`},
		{headroom.Refusal{Reason: admit.ReasonDenied, Rule: "secret"}, "", `{"code":"denied","message":"request refused"}`},
		{headroom.Refusal{Reason: "a\"\n"}, "1", `{"code":"a\"\n","message":"retry in 1 second"}`},
	} {
		reply := writtenRefusal(c.refusal)
		if reply.Header().Get("Retry-After") != c.retryAfter || reply.Body.String() != c.body || reply.Header().Get("Content-Type") != "application/json" {
			t.Errorf("%v gives %v %s", &c.refusal, reply.Header(), reply.Body)
		}
	}
}

func TestWaitsForLoadAreSpreadOut(t *testing.T) {
	waits := map[string]bool{}
	for range 200 {
		waits[writtenRefusal(headroom.Refusal{Reason: admit.ReasonOverload, RetryAfter: time.Second}).Header().Get("Retry-After")] = true
	}
	if len(waits) != 2 || !waits["1"] || !waits["2"] {
		t.Errorf("waits are %v", waits)
	}
}

func TestRefusalReplyCanBeReplaced(t *testing.T) {
	guard := guardtest.New(t, guardtest.Refusing(&headroom.Refusal{Reason: admit.ReasonOverload, Rule: "db"}))
	replace := headroomhttp.WithRefusal(func(w http.ResponseWriter, _ *http.Request, refusal *headroom.Refusal) {
		w.WriteHeader(418)
		io.WriteString(w, refusal.Rule)
	})
	response, body := startSite(t, false, headroomhttp.Middleware(guard, replace)(http.HandlerFunc(answerOK))).fetch("GET /")
	if response.StatusCode != 418 || body != "db" {
		t.Errorf("got %d %q", response.StatusCode, body)
	}
}

func TestRateLimitHeaders(t *testing.T) {
	guard := guardtest.New(t, headroom.WithChecks(headroom.CheckFunc(func(_ context.Context, a *headroom.Admission) *headroom.Refusal {
		switch a.Request.Route {
		case "GET /pass":
			a.Quota = admit.Quota{Rule: "api", Limit: 100, Window: time.Minute, Remaining: 41, Reset: 29500 * time.Millisecond}
		case "GET /refuse":
			return &headroom.Refusal{Reason: admit.ReasonRateLimit, Quota: admit.Quota{Rule: "a\"\n", Limit: 5, Window: 100 * time.Millisecond, Reset: 1}}
		}
		return nil
	})))
	s := startSite(t, false, headroomhttp.Middleware(guard, headroomhttp.WithRateLimitHeaders())(http.HandlerFunc(answerOK)))
	for path, want := range map[string]string{
		"/pass":   `"api";q=100;w=60 "api";r=41;t=30`,
		"/refuse": `"a\"_";q=50;w=1 "a\"_";r=0;t=1`,
		"/free":   " ",
	} {
		response, _ := s.fetch("GET " + path)
		if got := response.Header.Get("RateLimit-Policy") + " " + response.Header.Get("RateLimit"); got != want {
			t.Errorf("%s has %s, want %s", path, got, want)
		}
	}
	response, _ := startSite(t, false, headroomhttp.Middleware(guard)(http.HandlerFunc(answerOK))).fetch("GET /pass")
	if response.Header.Get("RateLimit") != "" {
		t.Error("the headers are sent without the option")
	}
}

func TestSlowUploadDoesNotDelayItsRefusal(t *testing.T) {
	guard := guardtest.New(t, guardtest.Refusing(&headroom.Refusal{Reason: admit.ReasonOverload}))
	s := startSite(t, false, headroomhttp.Middleware(guard)(http.HandlerFunc(answerOK)))
	for _, length := range []string{"Content-Length: 100000", "Transfer-Encoding: chunked"} {
		if response := s.dial("POST / HTTP/1.1", length).reply(); response.StatusCode != 429 || !response.Close {
			t.Errorf("with %s: %d, close %v", length, response.StatusCode, response.Close)
		}
	}
	short := s.dial("POST / HTTP/1.1", "Content-Length: 2")
	io.WriteString(short, "{}")
	if short.reply().Close {
		t.Error("a short body cost its connection")
	}
}
