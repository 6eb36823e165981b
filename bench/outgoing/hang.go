package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/headroom/headroom/bench/internal/limiter"
	"github.com/headroom/headroom/bench/internal/work"
	"github.com/headroom/headroom/internal/load"
)

const (
	hangRate = 50
	// grace is the time that a stack has to notice the hang.
	grace = 5 * time.Second
	// fallbackStatus marks a degraded answer.
	fallbackStatus = http.StatusNonAuthoritativeInfo
)

func hangTrial() trial {
	return trial{
		"a dependency, called 50 times a second with 1 s deadlines, hangs for half the scored time",
		[]string{"fallback in 5 ms, from second 5", "other route on time", "most calls hung", "whole again after"},
		runHang,
	}
}

func runHang(s *site, times timing) []string {
	start, dice := time.Now(), work.NewDice(1)
	hangs, recovers := times.Calm, times.Calm+times.Scored/2
	// The run goes on for longer than the breakers stay open.
	duration := recovers + 15*time.Second
	healthy := func(http.ResponseWriter, *http.Request) { time.Sleep(dice.LogNormal(20*time.Millisecond, 0.3)) }

	var hung, mostHung atomic.Int64
	unguarded := &site{stack: stack{limiter: limiter.None, transport: plainTransport}}
	defer unguarded.close()
	dependency := s.caller(unguarded.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if at := time.Since(start); at < hangs || at >= recovers {
			healthy(w, r)
			return
		}
		mostHung.Store(max(mostHung.Load(), hung.Add(1)))
		<-r.Context().Done()
		hung.Add(-1)
	})).url, 1)

	mux := http.NewServeMux()
	mux.HandleFunc("/other", healthy)
	mux.HandleFunc("/page", func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), patience)
		defer cancel()
		if _, err := dependency(ctx); err != nil {
			w.WriteHeader(fallbackStatus)
		}
	})
	front := s.serve(mux)

	var others []load.Result
	var running sync.WaitGroup
	running.Go(func() { others = unguarded.caller(front.url+"/other", 1).offer(hangRate, duration) })
	pages := unguarded.caller(front.url+"/page", 1).offer(hangRate, duration)
	running.Wait()

	lastHarm := recovers
	for _, page := range pages {
		if page.Status != http.StatusOK {
			lastHarm = max(lastHarm, page.Due)
		}
	}
	during := slices.DeleteFunc(pages, func(r load.Result) bool { return r.Due < hangs+grace || r.Due >= recovers })
	return []string{
		percent(countOnTime(during, 5*time.Millisecond), len(during)),
		percent(countOnTime(others, 100*time.Millisecond), len(others)),
		fmt.Sprint(mostHung.Load()),
		(lastHarm - recovers).Round(100 * time.Millisecond).String(),
	}
}
