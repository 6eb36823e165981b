package routename

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"testing"
)

// site is a server that remembers every name that its requests were given.
type site struct {
	Namer
	seen map[string]bool
}

func newSite() *site { return &site{seen: map[string]bool{}} }

func (s *site) request(method, path string, served bool) string {
	name, curious := s.Name(method, path)
	if curious && served {
		s.Served(method, path)
	}
	s.seen[name] = true
	return name
}

func (s *site) get(path string, times int) (name string) {
	for range times {
		name = s.request("GET", path, true)
	}
	return name
}

// word spells a number in letters, so that it does not look like an id.
func word(n int) string {
	return strings.Map(func(digit rune) rune { return digit - '0' + 'k' }, fmt.Sprint(n))
}

func TestNamesOnFirstSight(t *testing.T) {
	for _, c := range [][3]string{
		{"GET", "/", "GET /"},
		{"OPTIONS", "*", "OPTIONS /"},
		{"POST", "/api/v1/orders", "POST /api/v1/orders"},
		{"GET", "/oauth2/sha256/s3", "GET /oauth2/sha256/s3"},
		{"GET", "/users/42/posts/7", "GET /users/{id}/posts/{id}"},
		{"GET", "/o/3f2b8c1e-aaaa-4bbb-8ccc-d1e2f3a4b5c6", "GET /o/{id}"},
		{"GET", "/blob/deadbeefcafebabe", "GET /blob/{id}"},
		{"GET", "/day/2027-01-04", "GET /day/{id}"},
		{"GET", "/ulid/01ARZ3NDEKTSV4RRFFQ69G5FAV", "GET /ulid/{id}"},
		{"GET", "/mail/ada@example.com", "GET /mail/{id}"},
		{"GET", "/q/two words/\xff/\n/{id}", "GET /q/{id}/{id}/{id}/{id}"},
		{"GET", "/long/" + strings.Repeat("x", 1<<20), "GET /long/{id}"},
		{"GET", "/bücher", "GET /bücher"},
		{"GET", "//a/./b/../c/", "GET /a/c"},
		{"GET", strings.Repeat("/x", 5000), "GET /x/x/x/x/x/x/x/x/..."},
		{"BREW", "/pot", "OTHER /pot"},
		{"POST", "/shop.v1.Orders/Create", "/shop.v1.Orders/Create"},
		{"POST", "/index.php/login", "POST /index.php/login"},
		{"", "/shop.Orders/Create", "/shop.Orders/Create"},
	} {
		if got := newSite().request(c[0], c[1], true); got != c[2] {
			t.Errorf("%s %.40q is named %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

func TestSlugsAreLearnt(t *testing.T) {
	s := newSite()
	s.get("/users/me", 100)
	for i := range 5000 {
		s.get("/users/"+word(i), 2)
		s.get("/users/"+word(i)+"/posts", 1)
	}
	for path, want := range map[string]string{
		"/users/" + word(0):  "GET /users/{id}",
		"/users/ada/posts":   "GET /users/{id}/posts",
		"/users/me":          "GET /users/me",
		"/orders/latest/pdf": "GET /orders/latest/pdf",
	} {
		if got := s.get(path, 2); got != want {
			t.Errorf("%s is named %q, want %q", path, got, want)
		}
	}
	if len(s.seen) > 2*manyValues+10 {
		t.Errorf("%d names were given out", len(s.seen))
	}
}

func TestNestedSlugsWithManyRoutesBelowAreLearnt(t *testing.T) {
	s, random := newSite(), rand.New(rand.NewPCG(1, 2))
	for range 100_000 {
		s.get(fmt.Sprintf("/repos/%s/%s/page%s", word(random.IntN(500)), word(random.IntN(500)), word(random.IntN(30))), 1)
	}
	if got := s.get("/repos/ada/engine/page"+word(7), 1); got != "GET /repos/{id}/{id}/page"+word(7) {
		t.Errorf("named %q", got)
	}
}

func TestManyRealRoutesStayApart(t *testing.T) {
	s := newSite()
	for i := range 3 * 150 {
		s.get(fmt.Sprint("/r", i%150), 1)
		s.get("/shop.Orders/"+word(i%150), 1)
	}
	if delete(s.seen, other); len(s.seen) != 300 {
		t.Errorf("300 routes got %d names", len(s.seen))
	}
}

func TestScannerCannotCrowdOutRealRoutes(t *testing.T) {
	for name, answersEverything := range map[string]bool{"404 for junk": false, "200 for junk": true} {
		t.Run(name, func(t *testing.T) {
			s, random := newSite(), rand.New(rand.NewPCG(3, 4))
			s.get("/early/route", 10)
			for i := range 200_000 {
				var path string
				for range 1 + random.IntN(4) {
					path += "/" + word(random.IntN(1e9))
				}
				s.request([]string{"GET", "POST", word(i)}[i%3], path, answersEverything)
			}
			for _, path := range []string{"/early/route", "/late/route", "/api/v2/carts"} {
				if got := s.get(path, 200); got != "GET "+path {
					t.Errorf("%s is named %q", path, got)
				}
			}
			if len(s.seen) > 1000 {
				t.Errorf("%d names were given out", len(s.seen))
			}
		})
	}
}

func TestMemoryIsBoundedWhenEveryPathIsServedAgainAndAgain(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	s, before := newSite(), heap()
	for i := range 5000 {
		s.get(fmt.Sprintf("/%s/%s/%s/a/b/c/d/e/%s", word(i%40), word(i/40%40), word(i/1600), strings.Repeat("x", 10_000)), 5)
	}
	if grown := heap() - before; len(s.seen) > roomForLearnt+1 || grown > 6<<20 {
		t.Errorf("%d names in %d bytes", len(s.seen), grown)
	}
}

func TestConcurrentUse(t *testing.T) {
	var namer Namer
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for i := range 1000 {
				if _, curious := namer.Name("GET", "/users/"+word(i)); curious {
					namer.Served("GET", "/users/"+word(i))
				}
			}
		})
	}
	group.Wait()
	if name, _ := namer.Name("GET", "/users/ada"); name != "GET /users/{id}" {
		t.Errorf("named %q", name)
	}
}

func TestKnownRouteDoesNotAllocate(t *testing.T) {
	s := newSite()
	s.get("/api/users/1/posts", settledHits)
	if allocs := testing.AllocsPerRun(100, func() { s.Name("GET", "/api/users/22/posts") }); allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}
