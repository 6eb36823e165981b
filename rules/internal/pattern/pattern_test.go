package pattern

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/headroom/headroom/admit"
)

type target struct{ method, host, path string }

func (t target) Attribute(_ context.Context, kind admit.AttributeKind, _ string) string {
	return map[admit.AttributeKind]string{admit.Method: t.method, admit.Host: t.host, admit.Path: t.path}[kind]
}

func mustParse(tb interface{ Fatal(...any) }, text string) *Pattern {
	p, err := Parse(text)
	if err != nil {
		tb.Fatal(text, ": ", err)
	}
	return p
}

type verdict string

const (
	no      verdict = "no"
	loosely verdict = "loosely"
	exactly verdict = "exactly"
)

func match(p *Pattern, request admit.Request) (verdict, *Search) {
	var index Index
	index.Add(p, 0)
	search := new(Search)
	if !index.Find(context.Background(), &request, search) || len(search.Hits) == 0 {
		return no, search
	} else if search.Exact(search.Hits[0]) {
		return exactly, search
	}
	return loosely, search
}

func TestMatching(t *testing.T) {
	get := func(path string) admit.Request { return admit.Request{Attributes: target{"GET", "a.example", path}} }
	for _, c := range []struct {
		pattern string
		request admit.Request
		want    verdict
	}{
		{"/a/", get("/a/b/c"), exactly},
		{"/a/", get("/ab"), no},
		{"/a/", get("/a"), loosely},
		{"/a/*", get("/a/b/c"), exactly},
		{"/a/*/c", get("/a/b/c"), exactly},
		{"/a", get("/a/"), loosely},
		{"/a", get("/A"), loosely},
		{"/a", get("/%61"), exactly},
		{"/a", get("/%2561"), no},
		{"/a", get("/%zz/../%61"), loosely},
		{"/a", get("a"), exactly},
		{"/{$}", get(""), exactly},
		{"/{$}", get("/a"), no},
		{"/.well-known/", get("/.well-known/x"), exactly},
		{"/café", get("/caf%C3%A9"), exactly},
		{"post  /a", admit.Request{Attributes: target{"POST", "", "/a"}}, exactly},
		{"GET /a", admit.Request{Attributes: target{"HEAD", "", "/a"}}, exactly},
		{"HEAD /a", get("/a"), no},
		{"a.example/x", admit.Request{Attributes: target{"GET", "A.Example.:8080", "/x"}}, loosely},
		{"a.example/x", admit.Request{Attributes: target{"GET", "a.example:8080", "/x"}}, exactly},
		{"GET /a", admit.Request{Attributes: target{"get", "", "/a"}}, loosely},
		{"b.example/x", get("/x"), no},
		{"/shop.Orders/", admit.Request{Route: "/shop.Orders/Create"}, exactly},
		{"/a/", admit.Request{Route: "GET /a/{id}"}, exactly},
		{"/a", admit.Request{Route: "/a", Attributes: target{"GET", "", "/v1/a"}}, exactly},
		{"/a", admit.Request{Route: "/a", Attributes: target{"GET", "", "/a/../b"}}, loosely},
		{"resize", admit.Request{Route: "resize"}, exactly},
		{"resize", admit.Request{Route: "Resize"}, no},
		{"/", admit.Request{Route: "resize"}, no},
		{"*", admit.Request{}, exactly},
		{"db/query", admit.Request{Route: "db/query"}, exactly},
		{"route:GET:/a b", admit.Request{Route: "GET:/a b"}, exactly},
		{"regex:job-[0-9]+", admit.Request{Route: "job-12"}, exactly},
		{"regex:job-[0-9]+", admit.Request{Route: "job-12x"}, no},
		{"regex:/a/.*", get("/a/%0A"), exactly},
		{"regex:/a/.*", get("/a/../b"), loosely},
		{"regex:/a/b", get("/A/b/"), loosely},
	} {
		if got, _ := match(mustParse(t, c.pattern), c.request); got != c.want {
			t.Errorf("%s on %+v: got %s, want %s", c.pattern, c.request, got, c.want)
		}
	}
}

func patterns() *rapid.Generator[string] {
	return rapid.Custom(func(t *rapid.T) string {
		text := rapid.SampledFrom([]string{"", "GET ", "HEAD ", "POST "}).Draw(t, "method") + rapid.SampledFrom([]string{"", "", "a.example"}).Draw(t, "host")
		for _, wildcard := range []string{"/{x}", "/{y}"} {
			text += rapid.SampledFrom([]string{"", "/a", "/b", wildcard}).Draw(t, "segment")
		}
		return text + rapid.SampledFrom([]string{"/a", "/", "/{$}", "/{rest...}"}).Draw(t, "ending")
	})
}

// requests visits every clean request that the patterns above can tell apart.
func requests(visit func(*http.Request, admit.Request)) {
	paths := []string{""}
	for i := 0; strings.Count(paths[i], "/") < 3; i++ {
		paths = append(paths, paths[i]+"/a", paths[i]+"/%62", paths[i]+"/c")
	}
	for _, where := range []target{{"GET", "a.example", ""}, {"HEAD", "b.example", ""}, {"POST", "a.example", ""}} {
		for _, path := range paths {
			for _, where.path = range []string{path + "/", path + "/a"} {
				visit(httptest.NewRequest(where.method, "http://"+where.host+where.path, nil), admit.Request{Attributes: where})
			}
		}
	}
}

func TestAgreesWithServeMux(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		texts := []string{patterns().Draw(t, "first"), patterns().Draw(t, "second")}
		mux, served := http.NewServeMux(), (*http.Request)(nil)
		handle := func(text string) (registered bool) {
			defer func() { registered = recover() == nil }() // ServeMux panics on patterns that conflict
			mux.HandleFunc(text, func(_ http.ResponseWriter, r *http.Request) { served = r })
			return
		}
		texts = slices.DeleteFunc(texts, func(text string) bool { return !handle(text) })
		slices.SortFunc(texts, func(a, b string) int { return Compare(mustParse(t, a), mustParse(t, b)) })
		requests(func(r *http.Request, request admit.Request) {
			served = nil
			reply := httptest.NewRecorder()
			if mux.ServeHTTP(reply, r); reply.Header().Get("Location") != "" {
				return
			}
			for _, text := range texts {
				if got, search := match(mustParse(t, text), request); got == exactly {
					if served == nil || served.Pattern != text || search.Value(search.Hits[0], "y") != served.PathValue("y") ||
						search.Value(search.Hits[0], "rest") != strings.TrimSuffix(served.PathValue("rest"), "/") {
						t.Fatalf("%+v: chose %s, but ServeMux served %+v", request.Attributes, text, served)
					}
					return
				}
			}
			if served != nil {
				t.Fatalf("%+v: only ServeMux matched %s", request.Attributes, served.Pattern)
			}
		})
	})
}

func TestCoveringIsSound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		wide, narrow := mustParse(t, patterns().Draw(t, "wide")), mustParse(t, patterns().Draw(t, "narrow"))
		var index Index
		index.Add(wide, 0)
		if found := index.Covering(narrow) != nil; found != wide.covers(narrow) {
			t.Fatalf("the index says %v", found)
		} else if !found {
			return
		}
		requests(func(_ *http.Request, request admit.Request) {
			outer, _ := match(wide, request)
			if inner, _ := match(narrow, request); inner == exactly && outer != exactly {
				t.Fatalf("%+v is not covered", request.Attributes)
			}
		})
	})
}

// FuzzMatch holds that no input panics, and that a path matches whatever its clean form does.
func FuzzMatch(f *testing.F) {
	f.Add("GET /a/{id}/{rest...}", `/x/..%2f%61\7;b//./c%zz`)
	f.Add("/a/*/b/{$}", "a/%2e%2E/a/1/b/")
	f.Add("regex:/a.*", "//a")
	f.Fuzz(func(t *testing.T, text, path string) {
		p, err := Parse(text)
		if err != nil || len(path) > 1000 {
			return
		}
		_, _ = p.Doubt(), p.Shape()
		got, search := match(p, admit.Request{Attributes: target{"GET", "", path}})
		for _, hit := range search.Hits {
			search.Value(hit, "id")
		}
		if clean := Clean(path); clean != "" && isPlain(clean) {
			if want, _ := match(p, admit.Request{Attributes: target{"GET", "", clean}}); want != no && got == no {
				t.Errorf("%q escapes %q, which matches %q", path, text, clean)
			}
		}
	})
}

func BenchmarkTheMostAmbiguousPath(b *testing.B) {
	const part = `/a;b/..%2f%2e/\c//`
	p, request := mustParse(b, "/a/"), admit.Request{Attributes: target{"GET", "", strings.Repeat(part, 2048/len(part))}}
	for b.Loop() {
		match(p, request)
	}
}
