package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/headroom/headroom/bench/internal/rig"
)

// report prints the chosen pairs, and writes table.md from all that are stored.
func (c *command) report(pairs []pair) error {
	all, err := loadRuns(c.Out)
	if err != nil {
		return err
	}
	chosen := slices.DeleteFunc(slices.Clone(all), func(runs series) bool {
		return !slices.ContainsFunc(pairs, func(p pair) bool {
			return p.scenario.Name == runs[0].Scenario && p.limiter == runs[0].Limiter
		})
	})
	if c.Events || c.Timeline {
		for _, run := range slices.Concat(chosen...) {
			fmt.Print(c.story(run))
		}
	}
	fmt.Print(detailTable(chosen))
	table := "# Scores\n\n" + scoreTable(all) + "\n# Details\n\n" + detailTable(all)
	if err := os.WriteFile(filepath.Join(c.Out, "table.md"), []byte(table), 0o600); err != nil {
		return err
	}
	if c.Plots {
		return plotScenarios(c.Out, chosen)
	}
	return nil
}

// story is a run's events and timeline, in the order of time.
func (c *command) story(run *rig.Run) string {
	var lines []rig.Event
	if c.Events {
		lines = slices.Clone(run.Events)
	}
	if c.Timeline {
		lines = append(lines, timelineLines(run)...)
	}
	slices.SortStableFunc(lines, func(a, b rig.Event) int { return cmp.Compare(a.At, b.At) })
	var text strings.Builder
	fmt.Fprintf(&text, "== %s, %s, seed %d: score %.3f, scored from %v\n", run.Scenario, run.Limiter, run.Seed, run.Score.Value(), run.Calm)
	for _, line := range lines {
		fmt.Fprintf(&text, "%7.3f %s\n", line.At.Seconds(), line.Message)
	}
	return text.String() + "\n"
}

// timelineLines describes the requests due in each step, and the limiter at that step's end.
func timelineLines(run *rig.Run) (lines []rig.Event) {
	for i, bucket := range run.Timeline {
		end := time.Duration(i+1) * rig.Step
		text := fmt.Sprintf("| offered %4d on time %4d late %4d refused %4d p50 %6.1f p99 %6.1f", bucket.Offered, bucket.OnTime,
			bucket.Offered-bucket.OnTime-bucket.Refused, bucket.Refused, milliseconds(bucket.P50), milliseconds(bucket.P99))
		if at := slices.IndexFunc(run.Samples, func(s rig.Sample) bool { return s.At.Truncate(rig.Step) == end }); at >= 0 {
			sample := run.Samples[at]
			text += fmt.Sprintf(" | cap %5.1f in flight %4d", sample.Cap, sample.InFlight)
			for _, group := range sample.Groups {
				text += fmt.Sprintf(" | %s: cap %.1f in %d waiting %d latency %.1f baseline %.1f routes %d", group.Name, group.Limit,
					group.InFlight, group.Waiting, milliseconds(group.Latency), milliseconds(group.Baseline), group.Routes)
			}
		}
		lines = append(lines, rig.Event{At: end, Message: text})
	}
	return lines
}

func milliseconds(duration time.Duration) float64 { return duration.Seconds() * 1000 }
