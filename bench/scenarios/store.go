package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/headroom/headroom/bench/internal/rig"
)

func runsDirectory(out string) string { return filepath.Join(out, "runs") }

func saveRun(out string, run *rig.Run) error {
	text, err := json.Marshal(run)
	if err != nil {
		return err
	}
	name := fmt.Sprintf("%s.%s.%d.json", run.Scenario, run.Limiter, run.Seed)
	return os.WriteFile(filepath.Join(runsDirectory(out), name), text, 0o600)
}

func runFiles(out, scenarioName, limiterName string) []string {
	// The pattern is well formed, which is all that Glob can object to.
	names, _ := fs.Glob(os.DirFS(runsDirectory(out)), scenarioName+"."+limiterName+".*.json")
	for i, name := range names {
		names[i] = filepath.Join(runsDirectory(out), name)
	}
	return names
}

// forgetRuns removes a pair's earlier runs, so that no median mixes old code with new.
func forgetRuns(out string, p pair) (err error) {
	for _, file := range runFiles(out, p.scenario.Name, p.limiter) {
		err = errors.Join(err, os.Remove(file))
	}
	return err
}

// series is the runs of one scenario and limiter, one for each seed. It is never empty.
type series []*rig.Run

// loadRuns returns every stored series, by scenario and then by limiter.
func loadRuns(out string) (all []series, err error) {
	for _, scenarioName := range scenarioNames() {
		for _, limiterName := range limiterNames() {
			var runs series
			for _, file := range runFiles(out, scenarioName, limiterName) {
				run := &rig.Run{}
				text, err := os.ReadFile(file)
				if err == nil {
					err = json.Unmarshal(text, run)
				}
				if err != nil {
					return nil, fmt.Errorf("read %s: %w", file, err)
				}
				runs = append(runs, run)
			}
			if len(runs) > 0 {
				all = append(all, runs)
			}
		}
	}
	return all, nil
}
