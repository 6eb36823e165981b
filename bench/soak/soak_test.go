package soak

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zeromicro/go-zero/core/logx"
	"go.uber.org/goleak"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/internal/load"
	"github.com/headroom/headroom/internal/redistest"
)

var length = flag.Duration("length", 2*time.Second, "how long to send requests; growth is judged from "+longEnough.String())

const (
	longestRound = time.Minute
	// longEnough is twice the time that the bounded tables and histories take to fill.
	longEnough = 20 * time.Minute
	// calmRate is below capacity even while the database is halved.
	calmRate = 100
	// forever is the patience of clients that never hang up.
	forever = time.Minute
)

// rates are the requests a second in each phase of a round. The database is full at about 260.
var rates = []float64{100, 600, 150, 20, 400, 200}

// Package rig links the peers, which log and start goroutines on import.
func TestMain(m *testing.M) {
	logx.Disable()
	goleak.VerifyTestMain(m, goleak.IgnoreCurrent())
}

func TestSoak(t *testing.T) {
	s, stock := newService(t), newStock(t)
	c := newClients(t, s, s.serveHTTP(t, stock), s.serveGRPC(t))
	faults, random := s.faults(stock), rand.New(rand.NewPCG(1, 1))
	round := min(*length, longestRound)
	var sent int
	var refusedInCalm uint64
	var heap, goroutines []int
	for i := range int(*length / round) {
		plan := load.Plan{Start: time.Now(), Timeout: forever}
		phase := round / time.Duration(len(rates))
		plan.Arrivals = func(yield func(load.Arrival) bool) {
			for j, rate := range rates {
				for arrival := range load.Poisson(random, rate, time.Duration(j)*phase, time.Duration(j+1)*phase) {
					if !yield(arrival) {
						return
					}
				}
			}
		}
		answered := make(chan struct{})
		go func() {
			defer close(answered)
			load.Run(t.Context(), plan, c, func(load.Result) { sent++ })
		}()
		for j, rate := range rates {
			before := refusals(s.guard.Snapshot())[admit.ReasonOverload]
			s.suffer(t, faults[(i*len(rates)+j)%len(faults)], phase)
			if rate <= calmRate {
				refusedInCalm += refusals(s.guard.Snapshot())[admit.ReasonOverload] - before
			}
		}
		<-answered

		redistest.Await(t, "nothing in flight", func() bool { return inFlight(s.guard.Snapshot()) == 0 })
		c.closeIdleConnections()
		stock.transport.CloseIdleConnections()
		time.Sleep(300 * time.Millisecond) // for the connections' goroutines, and requests whose clients left at once
		heap, goroutines = append(heap, liveHeap()), append(goroutines, runtime.NumGoroutine())
		t.Logf("round %2d: %7d requests, 0 in flight, heap %5d kB, %d goroutines", i+1, sent, heap[i]/1000, goroutines[i])
	}

	snapshot := s.guard.Snapshot()
	t.Logf("\n%s", s.ledger.audit(t, snapshot))
	var counted uint64
	for _, route := range snapshot.Routes {
		counted += ended(route)
	}
	if exported := s.scrape(t); exported != counted {
		t.Errorf("Prometheus got %d requests, and the guard counted %d", exported, counted)
	}
	t.Logf("%s\nrefused for overload in calm phases: %d", history(snapshot), refusedInCalm)
	if *length >= longEnough {
		expectFlat(t, "heap", heap, 256_000)
		expectFlat(t, "goroutines", goroutines, 2)
	}
}

// suffer has a fault last for a phase, while the rules change and the outputs are read.
func (s *service) suffer(t *testing.T, f fault, phase time.Duration) {
	const steps = 4
	f.begin()
	defer f.end()
	for range steps {
		time.Sleep(phase / steps)
		s.editRules(t)
		s.scrape(t)
	}
}

func inFlight(snapshot headroom.Snapshot) int {
	total := snapshot.InFlight
	for _, group := range snapshot.Groups {
		total += group.InFlight + group.Waiting
	}
	for _, dependency := range snapshot.Outgoing.Dependencies {
		total += dependency.InFlight
	}
	return total
}

func liveHeap() int {
	runtime.GC()
	runtime.GC() // the first only moves what is in a sync.Pool aside
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// expectFlat compares the medians of the last two quarters of the run.
func expectFlat(t *testing.T, what string, samples []int, noise int) {
	median := func(quarter int) int {
		part := samples[len(samples)*(quarter-1)/4 : len(samples)*quarter/4]
		return slices.Sorted(slices.Values(part))[len(part)/2]
	}
	t.Logf("%s, median of each quarter: %d, %d, %d, %d", what, median(1), median(2), median(3), median(4))
	if growth := median(4) - median(3); growth > noise {
		t.Errorf("%s grew by %d in the last quarter", what, growth)
	}
}

// history says what the run put the guard through.
func history(snapshot headroom.Snapshot) string {
	var text strings.Builder
	fmt.Fprintf(&text, "\nrules: %d loaded, %d rejected", snapshot.Rules.Loads, snapshot.Rules.Rejections)
	for _, store := range snapshot.Rules.Stores {
		fmt.Fprintf(&text, "\nRedis: %d calls, %d failed", store.Calls, store.Failures)
	}
	for _, breaker := range snapshot.Outgoing.Breakers {
		fmt.Fprintf(&text, "\nbreaker %s: %d trips", breaker.Name, breaker.Trips)
	}
	fmt.Fprintf(&text, "\nrefusals: %v\nmoves of a cap: %v", refusals(snapshot), snapshot.LimitChanges)
	return text.String()
}
