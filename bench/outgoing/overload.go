package main

import (
	"fmt"
	"net/http"
	"time"

	"github.com/headroom/headroom/bench/internal/work"
)

const (
	slots    = 4
	hold     = 40 * time.Millisecond
	capacity = float64(slots * time.Second / hold)
	target   = 5 * hold
	attempts = 3
)

// database holds a slot of a pool for each request, and fails so many in a hundred at once.
func database(failures int) http.HandlerFunc {
	pool, dice := work.NewPool(slots), work.NewDice(1)
	return func(w http.ResponseWriter, r *http.Request) {
		if dice.Pick(100) < failures || pool.Hold(r.Context(), dice.LogNormal(hold, 0.3)) != nil {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}
}

// relay calls the next service and passes on its status. A call that got no reply was refused on the way.
func relay(next caller) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		response, err := next(r.Context())
		if err != nil {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		w.Header()["Retry-After"] = response.Header["Retry-After"]
		w.WriteHeader(response.StatusCode)
	}
}

// chain puts two relays before last. The first callers retry too.
func (s *site) chain(last *service) caller {
	middle := s.serve(relay(s.caller(last.url, attempts)))
	front := s.serve(relay(s.caller(middle.url, attempts)))
	return s.caller(front.url, attempts)
}

// surge offers a multiple of last's capacity after a calm.
func surge(call caller, last *service, multiple float64, times timing) (score, offered, arrived float64) {
	call.offer(capacity/2, times.Calm)
	last.arrivals.Store(0)
	results := call.offer(multiple*capacity, times.Scored)
	return countOnTime(results, target) / (capacity * times.Scored.Seconds()), float64(len(results)), float64(last.arrivals.Load())
}

func chainTrial() trial {
	return trial{
		"three services, the last at three times its capacity, up to three attempts at each hop",
		[]string{"score", "requests at the last / first calls"},
		func(s *site, times timing) []string {
			last := s.serve(database(0))
			score, offered, arrived := surge(s.chain(last), last, 3, times)
			return []string{fmt.Sprintf("%.2f", score), fmt.Sprintf("%.2f", arrived/offered)}
		},
	}
}

func errorsTrial() trial {
	return trial{
		"the same chain at half its capacity, with 5% passing errors at the last",
		[]string{"succeeded"},
		func(s *site, times timing) []string {
			results := s.chain(s.serve(database(5))).offer(capacity/2, times.Calm+times.Scored)
			return []string{percent(countOnTime(results, patience), len(results))}
		},
	}
}

func floodTrial() trial {
	return trial{
		"a client that wants ten times a server's capacity",
		[]string{"score", "sent / capacity"},
		func(s *site, times timing) []string {
			server := s.serve(database(0))
			score, _, arrived := surge(s.caller(server.url, 1), server, 10, times)
			return []string{fmt.Sprintf("%.2f", score), fmt.Sprintf("%.2f", arrived/(capacity*times.Scored.Seconds()))}
		},
	}
}

func percent(part float64, whole int) string { return fmt.Sprintf("%.1f%%", 100*part/float64(whole)) }
