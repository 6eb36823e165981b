// Command capacity checks `headroom capacity` against services whose capacity is known. See ../README.md.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/alecthomas/kong"

	"github.com/headroom/headroom/bench/internal/markdown"
	"github.com/headroom/headroom/bench/internal/rig"
	"github.com/headroom/headroom/bench/internal/scenario"
	"github.com/headroom/headroom/bench/internal/work"
)

type command struct {
	Scenarios []string `short:"s" default:"pool-surge,cpu-surge" enum:"pool-surge,cpu-surge,cpu-io-surge,cpu-rpc-surge" help:"The scenarios whose servers to measure: ${enum}."`
	Headroom  string   `placeholder:"PATH" help:"The headroom command. Default: build it."`
	Flags     []string `arg:"" optional:"" help:"More flags for headroom capacity, after --."`
}

func main() {
	rig.Main(rig.Serve, &command{}, kong.Description("Compares what headroom capacity finds with a server's closed-loop throughput."))
}

func (c *command) Run(ctx context.Context) error {
	directory, err := os.MkdirTemp("", "headroom-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(directory)
	machine := rig.Rig{CPU: work.MeasureCPU(), Headroom: c.Headroom}
	if err := machine.BuildHeadroom(ctx, directory); err != nil {
		return err
	}
	rows := [][]string{{"server", "truth /s", "found /s", "error", "seconds"}}
	for _, name := range c.Scenarios {
		s, _ := scenario.Named(name)
		truth, found, took, err := machine.CheckCapacity(ctx, s, c.Flags...)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		rows = append(rows, []string{
			name, fmt.Sprintf("%.0f", truth), fmt.Sprintf("%.0f", found),
			fmt.Sprintf("%+.1f%%", 100*(found/truth-1)), fmt.Sprintf("%.0f", took.Seconds()),
		})
	}
	fmt.Print(markdown.Table(rows))
	return nil
}
