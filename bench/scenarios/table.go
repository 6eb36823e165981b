package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/headroom/headroom/bench/internal/markdown"
	"github.com/headroom/headroom/bench/internal/rig"
)

// column is one figure of a run. It is NaN where it does not apply.
type column struct {
	title, format string
	value         func(*rig.Run) float64
}

func scoreOf(run *rig.Run) float64 { return run.Score.Value() }

func columns() []column {
	return []column{
		{"score", "%.3f", scoreOf},
		{"refused", "%.2f%%", func(r *rig.Run) float64 { return 100 * r.Refused.Value() }},
		{"refused in shadow", "%.2f%%", func(r *rig.Run) float64 { return 100 * r.ShadowRefused.Value() }},
		{"refused in calm", "%.2f%%", func(r *rig.Run) float64 { return unlessZero(100 * r.RefusedInCalm.Value()) }},
		{"failed", "%.2f%%", func(r *rig.Run) float64 { return unlessZero(100 * r.Failed.Value()) }},
		{"p50 ms", "%.1f", func(r *rig.Run) float64 { return milliseconds(r.P50) }},
		{"p99 ms", "%.1f", func(r *rig.Run) float64 { return milliseconds(r.P99) }},
		{"bystanders", "%.2f%%", func(r *rig.Run) float64 { return 100 * r.Bystanders.Value() }},
		{"starved routes", "%.0f", func(r *rig.Run) float64 { return r.Starved.Value() * r.Starved.Whole }},
		{"critical", "%.2f%%", func(r *rig.Run) float64 { return 100 * r.Critical.Value() }},
		{"critical after 1 s", "%.2f%%", func(r *rig.Run) float64 { return 100 * r.CriticalLater.Value() }},
		{"quiet tenants", "%.2f%%", func(r *rig.Run) float64 { return 100 * r.Quiet.Value() }},
		{"long calls cut", "%.2f%%", func(r *rig.Run) float64 { return 100 * r.LongCallsCut.Value() }},
		{"messages lost", "%.2f%%", func(r *rig.Run) float64 { return 100 * r.Flood.Lost.Value() }},
		{"streams' share of CPU", "%.2f", func(r *rig.Run) float64 { return r.Flood.Served.Value() }},
		{"local saturation", "%.2f", func(r *rig.Run) float64 { return unlessZero(r.Saturation.Local) }},
		{"downstream saturation", "%.2f", func(r *rig.Run) float64 { return unlessZero(r.Saturation.Downstream) }},
		{"CPU capacity /s", "%.0f", func(r *rig.Run) float64 { return unlessZero(r.CPUCapacity) }},
		{"generator's CPU", "%.1f%%", func(r *rig.Run) float64 { return 100 * r.CPU.Generator.Value() }},
		{"others' CPU", "%.1f%%", func(r *rig.Run) float64 { return 100 * r.CPU.Others.Value() }},
		{"lag p99 ms", "%.1f", func(r *rig.Run) float64 { return milliseconds(r.LagP99) }},
		{"lag max ms", "%.0f", func(r *rig.Run) float64 { return milliseconds(r.LagMax) }},
	}
}

func unlessZero(value float64) float64 {
	if value == 0 {
		return math.NaN()
	}
	return value
}

// median returns the run in the middle by a figure; of two, the lower.
func (s series) median(value func(*rig.Run) float64) *rig.Run {
	return slices.SortedFunc(slices.Values(s), func(a, b *rig.Run) int { return cmp.Compare(value(a), value(b)) })[(len(s)-1)/2]
}

func (s series) cell(c column) string {
	if value := c.value(s.median(c.value)); !math.IsNaN(value) {
		return fmt.Sprintf(c.format, value)
	}
	return ""
}

func (s series) warning() string {
	if slices.ContainsFunc(s, (*rig.Run).Disturbed) {
		return " (disturbed)"
	}
	return ""
}

// detailTable has a row for each scenario and limiter, and each figure's own median.
func detailTable(all []series) string {
	rows := [][]string{{"scenario", "limiter", "runs"}}
	for _, c := range columns() {
		rows[0] = append(rows[0], c.title)
	}
	for _, runs := range all {
		row := []string{runs[0].Scenario, runs[0].Limiter, fmt.Sprintf("%d x %.0f s", len(runs), runs[0].Scored.Seconds()) + runs.warning()}
		for _, c := range columns() {
			row = append(row, runs.cell(c))
		}
		rows = append(rows, row)
	}
	return markdown.Table(rows)
}

// scoreTable has a row for each scenario and a column for each limiter.
func scoreTable(all []series) string {
	rows := [][]string{append([]string{"scenario"}, limiterNames()...)}
	for _, runs := range all {
		if rows[len(rows)-1][0] != runs[0].Scenario {
			rows = append(rows, append([]string{runs[0].Scenario}, make([]string, len(limiterNames()))...))
		}
		rows[len(rows)-1][slices.Index(rows[0], runs[0].Limiter)] = runs.cell(columns()[0]) + runs.warning()
	}
	return markdown.Table(rows)
}
