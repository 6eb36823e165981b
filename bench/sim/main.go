// Command sim runs the real gate through random services, or named ones, on virtual time.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"log"
	"regexp"
	"runtime"
	"strconv"
	"sync"

	"github.com/headroom/headroom/adaptive"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/bbr"
	"github.com/headroom/headroom/gradient"
	"github.com/headroom/headroom/internal/sim"
)

type outcome struct {
	trial
	sim.Result
}

func main() {
	first := flag.Uint64("seed", 1, "the first seed")
	count := flag.Uint64("seeds", 100, "how many seeds to run")
	cases := flag.String("cases", "", "run the named cases that match this expression, once for each seed, and not random services")
	only := flag.String("only", "", "keep the random services whose kind and shape match this expression")
	most := flag.Float64("most", maxRequests, "skip services of more requests than this")
	law := flag.String("law", "bbr", "bbr, gradient2 or vegas")
	shadow := flag.Bool("shadow", false, "with -cases, compare shadow mode's count with what enforcing refuses")
	trace := flag.Bool("trace", false, "print the first instance's events and a timeline")
	flag.Parse()

	algorithm := map[string]func() adaptive.Algorithm{"bbr": bbr.New, "gradient2": gradient.NewGradient2, "vegas": gradient.NewVegas}[*law]
	if algorithm == nil {
		log.Fatalf("-law is %q; use bbr, gradient2 or vegas", *law)
	}
	pattern, err := regexp.Compile(cmp.Or(*cases, *only))
	if err != nil {
		log.Fatal(err)
	}
	options := sim.Options{Settings: adaptive.Settings{Algorithm: algorithm}, Detail: *trace}
	if *trace {
		options.Publish = func(t float64, instance int, event admit.Event) {
			if instance == 0 || event.Reason == "slower" {
				fmt.Printf("%9.3f #%d %s %s: %s\n", t, instance, event.Subject, event.Reason, event.Message)
			}
		}
	}

	var jobs []job
	for seed := *first; seed < *first+*count; seed++ {
		options.Seed = seed
		if *cases == "" {
			if t := generate(seed); t.requests <= *most && pattern.MatchString(t.kind+" "+t.shape) {
				jobs = append(jobs, job{t, options})
			}
			continue
		}
		for _, c := range sim.Cases() {
			if pattern.MatchString(c.Name) {
				jobs = append(jobs, job{trial{Service: c.Service, name: c.Name, kind: strconv.FormatUint(seed, 10), healthy: c.Healthy}, options})
			}
		}
	}
	outcomes := runAll(jobs)
	switch {
	case *trace:
		printTimelines(outcomes)
	case *shadow:
		for i := range jobs {
			jobs[i].options.Shadow = true
		}
		printShadow(outcomes, runAll(jobs))
	case *cases != "":
		printCases(outcomes)
	default:
		printSummary(outcomes)
	}
}

type job struct {
	trial   trial
	options sim.Options
}

func runAll(jobs []job) []outcome {
	outcomes := make([]outcome, len(jobs))
	turns := make(chan struct{}, runtime.GOMAXPROCS(0))
	var running sync.WaitGroup
	for i, j := range jobs {
		turns <- struct{}{}
		if i%100 == 99 {
			log.Printf("%d of %d", i+1, len(jobs))
		}
		running.Go(func() {
			result, err := sim.Run(j.trial.Service, j.options)
			if err != nil {
				log.Fatal(err)
			}
			outcomes[i] = outcome{j.trial, result}
			<-turns
		})
	}
	running.Wait()
	return outcomes
}
