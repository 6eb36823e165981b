package main

import (
	"fmt"
	"maps"
	"slices"

	"github.com/headroom/headroom/internal/sim"
)

const (
	goalScore   = 0.9
	goalRefused = 0.001
)

// turnedAway counts a request that timed out too, since a wait at the gate may be why.
func (o outcome) turnedAway() float64 {
	return float64(o.Refused+o.TimedOut) / float64(max(o.Offered, 1))
}

func (o outcome) passed() bool {
	if o.healthy {
		return o.RefusedShare() < goalRefused
	}
	return o.Score >= goalScore
}

func quantile(outcomes []outcome, q float64, value func(outcome) float64) float64 {
	values := make([]float64, len(outcomes))
	for i, o := range outcomes {
		values[i] = value(o)
	}
	slices.Sort(values)
	return values[int(q*float64(len(values)-1)+0.5)]
}

func score(o outcome) float64 { return o.Score }

func groupBy(outcomes []outcome, keys func(outcome) []string) (names []string, groups map[string][]outcome) {
	groups = map[string][]outcome{}
	for _, o := range outcomes {
		for _, key := range keys(o) {
			groups[key] = append(groups[key], o)
		}
	}
	return slices.Sorted(maps.Keys(groups)), groups
}

func byName(o outcome) []string { return []string{o.name} }

func (o outcome) line() string {
	return fmt.Sprintf("%6s %-10s score %.3f refused %5.1f%% late %4.1f%% timed out %4.1f%%  %s", o.name, o.kind, o.Score,
		100*o.RefusedShare(), 100*float64(o.Late)/float64(max(o.Late+o.OnTime, 1)), 100*float64(o.TimedOut)/float64(max(o.Offered, 1)), o.shape)
}

func printSummary(outcomes []outcome) {
	for _, o := range outcomes {
		if !o.passed() {
			fmt.Println(o.line())
		}
	}
	names, groups := groupBy(outcomes, func(o outcome) []string {
		class, layout := "overload", "one pool"
		if o.healthy {
			class = "healthy"
		}
		if o.Instances > 1 {
			layout = "fleet"
		} else if len(o.Pools) > 1 {
			layout = "several pools"
		}
		return []string{class, class + ": " + o.kind, class + ", " + layout}
	})
	fmt.Printf("\n| Runs | Count | Meet the goal | Median score | 5th percentile | Mean refused or timed out |\n|---|---|---|---|---|---|\n")
	for _, name := range names {
		var passed, lost float64
		for _, o := range groups[name] {
			lost += o.turnedAway()
			if o.passed() {
				passed++
			}
		}
		n := float64(len(groups[name]))
		fmt.Printf("| %s | %.0f | %.1f%% | %.3f | %.3f | %.3f%% |\n", name, n, 100*passed/n,
			quantile(groups[name], 0.5, score), quantile(groups[name], 0.05, score), 100*lost/n)
	}
}

func printCases(outcomes []outcome) {
	fmt.Printf("| Case | Median score | Lowest | Most refused | Lowest on time, by route |\n|---|---|---|---|---|\n")
	names, groups := groupBy(outcomes, byName)
	for _, name := range names {
		runs, routes := groups[name], ""
		for i := range min(len(runs[0].Result.Routes), 3) {
			routes += fmt.Sprintf("%.4f ", quantile(runs, 0, func(o outcome) float64 { return o.Result.Routes[i].OnTimeShare() }))
		}
		fmt.Printf("| %s | %.3f | %.3f | %.2f%% | %s|\n", name, quantile(runs, 0.5, score), quantile(runs, 0, score),
			100*quantile(runs, 1, outcome.RefusedShare), routes)
	}
}

func printShadow(enforced, shadowed []outcome) {
	fmt.Printf("| Case | Enforcing refuses | Shadow counts |\n|---|---|---|\n")
	names, enforcing := groupBy(enforced, byName)
	_, counting := groupBy(shadowed, byName)
	for _, name := range names {
		fmt.Printf("| %s | %.1f%% | %.1f%% |\n", name, 100*quantile(enforcing[name], 0.5, outcome.RefusedShare),
			100*quantile(counting[name], 0.5, func(o outcome) float64 { return float64(o.Shadowed) / float64(o.Offered) }))
	}
}

func printTimelines(outcomes []outcome) {
	for _, o := range outcomes {
		for _, slice := range o.Slices {
			fmt.Printf("T %8.2f %s\n", slice.Start, describe(slice))
		}
		fmt.Println(o.line())
	}
}

func describe(slice sim.Slice) string {
	var total float64
	for _, latency := range slice.Latencies {
		total += latency
	}
	text := fmt.Sprintf("ok %d late %d refused %d lost %d mean %.1fms", slice.OnTime, slice.Late, slice.Refused, slice.TimedOut,
		1000*total/float64(max(len(slice.Latencies), 1)))
	for _, group := range slice.State.Groups {
		text += fmt.Sprintf(" | %s: %d routes cap %.2f latency %.1f baseline %.1f", group.Name, group.Routes, group.Limit,
			1000*group.Latency.Seconds(), 1000*group.Baseline.Seconds())
	}
	return text
}
