package rig

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/headroom/headroom/bench/internal/limiter"
	"github.com/headroom/headroom/bench/internal/scenario"
)

// BuildHeadroom builds the command into directory, unless the rig has one already.
func (r *Rig) BuildHeadroom(ctx context.Context, directory string) (err error) {
	if r.Headroom != "" {
		return nil
	}
	if r.Headroom, err = filepath.Abs(filepath.Join(directory, "headroom")); err != nil {
		return err
	}
	if output, err := exec.CommandContext(ctx, "go", "build", "-C", "..", "-o", r.Headroom, "./cmd/headroom").CombinedOutput(); err != nil {
		return fmt.Errorf("build the headroom command (run this in bench/, or pass --headroom): %w: %s", err, output)
	}
	return nil
}

// CheckCapacity runs `headroom capacity` against a scenario's unprotected
// server. The truth is that server's throughput in a closed loop.
func (r Rig) CheckCapacity(ctx context.Context, s scenario.Scenario, args ...string) (truth, found float64, took time.Duration, err error) {
	if truth, _, err = r.closedLoop(ctx, s); err != nil {
		return 0, 0, 0, err
	}
	s.Phases = []scenario.Phase{s.Phases[0]}
	s.Phases[0].Length = time.Hour
	stand, err := r.setUp(ctx, s, limiter.None, 1)
	if err != nil {
		return 0, 0, 0, err
	}
	defer stand.tearDown()
	url := "http://" + stand.address + "/" + s.Phases[0].Classes[0].Route
	command := exec.CommandContext(ctx, r.Headroom, append([]string{"capacity", "--json", url}, args...)...)
	command.Stderr = os.Stderr
	start := time.Now()
	output, err := command.Output()
	var report struct {
		Capacity float64 `json:"capacity_per_second"`
	}
	if err == nil {
		err = json.Unmarshal(output, &report)
	}
	return truth, report.Capacity, time.Since(start), err
}
