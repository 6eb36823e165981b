package headroom_test

import (
	"fmt"
	"testing"
	"time"
)

// cached is one route whose hits take 1 ms and whose misses go to a database.
func cached(route string, rate, missShare float64, miss work) []flow {
	return []flow{on(route, rate*(1-missShare), waits(ms)).within(3 * time.Second), on(route, rate*missShare, miss).within(3 * time.Second)}
}

func TestCacheMissesAreNoQueue(t *testing.T) {
	for _, routes := range []int{1, 5} {
		for start, warm := range map[string]time.Duration{"from the start": 0, "after a flush": 2 * time.Second} {
			t.Run(fmt.Sprint(routes, " routes ", start), func(t *testing.T) {
				simulate(t, func(t *testing.T, s *service) {
					var hits, mixed []flow
					for i := range routes {
						route, rate := fmt.Sprint("get-", i), 400/float64(routes)
						hits, mixed = append(hits, on(route, rate, waits(ms))), append(mixed, cached(route, rate, 0.25, waits(200*ms))...)
					}
					s.play(warm, hits...)
					for _, calls := range s.play(6*time.Second, mixed...) {
						atMost(t, "refused share", calls.refusedShare(), 0.001)
					}
				})
			})
		}
	}
}

func TestCacheMissesThatOverloadTheirDatabaseAreShed(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		query := make(pool, 10).holds(200 * ms)
		s.play(10*time.Second, cached("get", 125, 0.2, query)...)
		s.play(5*time.Second, cached("get", 500, 0.2, query)...)
		atLeast(t, "goodput of the misses, of 50", s.play(10*time.Second, cached("get", 500, 0.2, query)...)[1].goodput(time.Second), 40)
	})
}
