//go:build !race

package rules_test

import (
	"runtime"
	"strconv"
	"strings"
	"testing"
)

func TestAnAdmittedRequestDoesNotAllocate(t *testing.T) {
	s := serve(t, `caller: header:X-App
tenants: {key: "header:X-App", weights: {a: 2}}
routes: [{match: "GET /Users/{id}", priority: critical}]
lists: [{name: banned, deny: 203.0.113.0/24}]
breakers: [name: breaker]
limits:
- {name: address, match: /users/, key: ip, rate: 1000000/s, if_missing: pass}
- {name: user, match: "/users/{id}", key: ["path:id", host], rate: 1000000/s}
- {name: callers, callers: other, concurrency: 5}
- {name: expression, match: "regex:/Users/[0-9]+", rate: 1000000/s}`)
	request := call{method: "GET", host: "a.example:80", path: "/Users/7", peer: "192.0.2.1:9", header: map[string]string{"X-App": "a"}}.request()
	allocations := testing.AllocsPerRun(1000, func() {
		permit, err := s.Acquire(t.Context(), request)
		if permit.Done(nil); err != nil {
			t.Fatal(err)
		}
	})
	if allocations != 0 || s.limit("user").Passed == 0 {
		t.Errorf("got %v allocations and %+v", allocations, s.limit("user"))
	}
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestMemoryIsBoundedWhateverThePaths(t *testing.T) {
	s := serve(t, `limits:
- {name: users, match: "/user/{id}", key: "path:id", rate: 10/h, max_keys: 1000}
- {name: late, match: /late, rate: 1/h}`)
	before := liveHeap()
	for i := range 1_000_000 {
		id := strconv.Itoa(i)
		request := call{method: "M" + id, path: "/user/" + id}.request()
		request.Route = "M" + id + " /user/" + id
		permit, _ := s.Acquire(t.Context(), request)
		permit.Done(nil)
	}
	for i := range 20 {
		s.admits(1, 1, get("/user/"+strconv.Itoa(i)+strings.Repeat("x", 1<<20)))
	}
	if grown := liveHeap() - before; grown > 8<<20 {
		t.Errorf("the heap grew by %d bytes", grown)
	}
	s.admits(1, 2, get("/late"))
}

func TestMemoryDoesNotGrowWithReloads(t *testing.T) {
	s := serve(t, "")
	before := liveHeap()
	for i := range 300 {
		s.apply(threeMatching + others(50) + "breakers: [name: breaker" + strconv.Itoa(i) + "]")
		s.admits(1, 1, get("/api/orders/1"))
	}
	if grown := liveHeap() - before; grown > 2<<20 {
		t.Errorf("the heap grew by %d bytes", grown)
	}
}
