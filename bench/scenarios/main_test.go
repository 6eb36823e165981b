package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/headroom/headroom/bench/internal/rig"
)

func TestMain(m *testing.M) {
	rig.ServeIfChild(rig.Serve)
	m.Run()
}

func TestRunsOnSocketsAndMergesIntoOneTable(t *testing.T) {
	out := t.TempDir()
	runAll := func(scenarios, limiters string, seeds uint64) {
		c := command{
			Scenarios: strings.Split(scenarios, ","), Limiters: strings.Split(limiters, ","), Seeds: seeds,
			Calm: 100 * time.Millisecond, Scored: 500 * time.Millisecond, Parallel: 4, Out: out, Plots: true,
		}
		if err := c.Run(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	runAll("bursts", "none,peers", 1)
	runAll("noisy-tenant-grpc", "headroom", 2)
	runAll("noisy-tenant-grpc", "headroom", 1)

	all, err := loadRuns(out)
	if err != nil || len(all) != 8 {
		t.Fatalf("%d series, %v; want 8", len(all), err)
	}
	for _, runs := range all {
		if run := runs[0]; len(runs) != 1 || run.Refused.Whole == 0 || run.Failed.Part > 0 || len(run.Timeline) != 5+int(run.Calm/rig.Step) {
			t.Errorf("%s, %s: %d runs, the first with %+v %s", run.Scenario, run.Limiter, len(runs), run.Figures, run.FirstFailure)
		}
	}
	table, _ := os.ReadFile(filepath.Join(out, "table.md"))
	for _, want := range []string{"| bursts", "| noisy-tenant-grpc", "| failsafe-queued", "| quiet tenants"} {
		if !strings.Contains(string(table), want) {
			t.Errorf("no %q in:\n%s", want, table)
		}
	}
	if _, err := os.Stat(filepath.Join(out, "bursts.png")); err != nil {
		t.Error(err)
	}
}

func TestEveryFeatureOnServesAndLeavesNothingBehind(t *testing.T) {
	out, temporary := t.TempDir(), t.TempDir()
	t.Setenv("TMPDIR", temporary)
	c := command{
		Scenarios: []string{"fleet-slow", "noisy-tenant-grpc"}, Limiters: []string{"headroom-full"}, Seeds: 1,
		Calm: 100 * time.Millisecond, Scored: 500 * time.Millisecond, Parallel: 4, Out: out,
	}
	if err := c.Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	all, err := loadRuns(out)
	if err != nil || len(all) != 2 {
		t.Fatalf("%d series, %v; want 2", len(all), err)
	}
	for _, runs := range all {
		if run := runs[0]; run.Refused.Part == run.Refused.Whole || run.Failed.Part > 0 {
			t.Errorf("%s: %+v %s", run.Scenario, run.Figures, run.FirstFailure)
		}
	}
	if left, _ := os.ReadDir(temporary); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestAnUnknownNameListsTheChoices(t *testing.T) {
	c := command{Scenarios: []string{"cpu-surg"}, Limiters: []string{"none"}, Seeds: 1, Parallel: 1}
	if _, err := c.pairs(); err == nil || !strings.Contains(err.Error(), "cpu-surge-grpc") {
		t.Errorf("got %v", err)
	}
}
