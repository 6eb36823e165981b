package headroomhttp_test

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/internal/guardtest"
	headroomhttp "github.com/headroom/headroom/middleware/http"
)

// busyMux is a guarded mux that tells what each request was named.
type busyMux struct {
	*http.ServeMux
	guard    *headroom.Guard
	guarded  http.Handler
	lastName string
}

func showMatch(w http.ResponseWriter, r *http.Request) {
	fmt.Fprint(w, r.Pattern, "|", r.PathValue("id"), "|", r.PathValue("rest"))
}

func newBusyMux(t *testing.T, patterns ...string) *busyMux {
	m := &busyMux{ServeMux: http.NewServeMux(), guard: guardtest.New(t, headroom.WithoutSystem())}
	for _, pattern := range patterns {
		m.HandleFunc(pattern, showMatch)
	}
	m.guard.Observe(func(_ context.Context, decision admit.Decision) { m.lastName = decision.Route })
	m.guarded = headroomhttp.Middleware(m.guard)(m.ServeMux)
	return m
}

func (m *busyMux) nameOf(target string) string {
	defer func() { recover() }()
	m.guarded.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest("GET", target, nil))
	return m.lastName
}

// warm serves enough of /items/{id} for it to be remembered.
func (m *busyMux) warm() {
	for i := range 2000 {
		m.nameOf(fmt.Sprint("/items/", 1000+i))
	}
}

func TestABusyMuxNamesAndServesAsABareOne(t *testing.T) {
	m := newBusyMux(t, "GET /items/{id}", "PUT /items/{id}", "GET /items/me", "GET /items/@me", "GET /items/v2", "GET /items/{id}/me",
		"GET other.test/items/{id}", "/files/{rest...}", "/files/{id}/me/{$}", "/me/{id}/", "/v2/")
	inner := http.NewServeMux()
	inner.HandleFunc("GET /teams/{rest}/me", showMatch)
	m.Handle("/teams/{id}/", inner)
	patternOf := func(r *http.Request) string {
		handler, pattern := m.Handler(r)
		if handler == inner {
			_, pattern = inner.Handler(r)
		}
		return pattern
	}
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	m.warm()
	for range 8000 {
		target := pick("http://shop.test/", "http://other.test:80/") + pick("items", "files", "me", "teams", "v2")
		for range random.IntN(3) + 1 {
			target += "/" + pick(fmt.Sprint(random.IntN(1e5)), "7", "2027-01-04", "me", "@me", "v2", "", "..", "1234%2Fme")
		}
		bare, w := httptest.NewRecorder(), httptest.NewRecorder()
		r := httptest.NewRequest(pick("GET", "GET", "PUT"), target, nil)
		twin, want := r.Clone(r.Context()), patternOf(r)
		m.ServeHTTP(bare, twin)
		m.guarded.ServeHTTP(w, r)
		if w.Code != bare.Code || w.Body.String() != bare.Body.String() || !maps.EqualFunc(w.Header(), bare.Header(), slices.Equal) || r.Pattern != twin.Pattern {
			t.Fatalf("%s %s: got %d %q, want %d %q", r.Method, target, w.Code, w.Body, bare.Code, bare.Body)
		}
		if m.lastName != cmp.Or(want, "unmatched") {
			t.Fatalf("%s %s is named %q, want %q", r.Method, target, m.lastName, want)
		}
	}
}

func TestAPatternThatSpellsOutAnID(t *testing.T) {
	const special = "GET /items/42"
	wantNames := func(t *testing.T, m *busyMux) {
		t.Helper()
		for range 100 {
			if one, other := m.nameOf("/items/42"), m.nameOf("/items/43"); one != special || other != "GET /items/{id}" {
				t.Fatalf("the names are %q and %q", one, other)
			}
		}
	}
	t.Run("keeps its name if it was met early", func(t *testing.T) {
		m := newBusyMux(t, "GET /items/{id}", special)
		wantNames(t, m)
		m.warm()
		wantNames(t, m)
	})
	t.Run("keeps its name whenever a check could read it", func(t *testing.T) {
		m := newBusyMux(t, "GET /items/{id}", special)
		m.warm()
		admitAll := headroom.CheckFunc(func(context.Context, *headroom.Admission) *headroom.Refusal { return nil })
		if err := m.guard.SetPolicy(headroom.Policy{Checks: []headroom.Check{admitAll}}); err != nil {
			t.Fatal(err)
		}
		wantNames(t, m)
	})
	t.Run("has its name after one request otherwise, even one that panics", func(t *testing.T) {
		m, calls := newBusyMux(t, "GET /items/{id}"), 0
		m.warm()
		m.HandleFunc(special, func(http.ResponseWriter, *http.Request) {
			if calls++; calls == 1 {
				panic("boom")
			}
		})
		if m.nameOf("/items/42"); calls != 1 {
			t.Fatal("the request went to another handler")
		}
		wantNames(t, m)
		m.warm()
		wantNames(t, m)
	})
}

// Each match of a wildcard allocates, which shows how many there are.
func TestARememberedPatternAllocatesForOneMatchAndTheWriter(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /items/{id}", answerOK)
	guarded, w := headroomhttp.Middleware(guardtest.New(t))(mux), httptest.NewRecorder()
	serve := func(path string, times int) float64 {
		r := httptest.NewRequest("GET", path, nil)
		return testing.AllocsPerRun(times, func() {
			r.Pattern = ""
			guarded.ServeHTTP(w, r)
		})
	}
	serve("/items/7", 2000)
	if allocs := serve("/items/0b9f6c1e-52d4-4a7e-9c3b-7f1d2e8a6b50", 100); allocs > 2 {
		t.Errorf("%v allocations", allocs)
	}
}
