// Command outgoing scores the protection of outgoing calls on loopback sockets,
// beside plain retries and failsafe-go. The stacks run side by side on the same
// arrivals. Their handlers only sleep, but a case needs a third of a CPU to spare.
//
//	go run ./outgoing            # every case
//	go run ./outgoing chain hang # some
//	go test ./outgoing -bench . -cpu 1,2
package main

import (
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/alecthomas/kong"

	"github.com/headroom/headroom/bench/internal/markdown"
)

// timing is how long a case's parts last.
type timing struct {
	Calm   time.Duration `default:"8s" help:"Time at half capacity before the scored part."`
	Scored time.Duration `default:"25s" help:"Time that is scored."`
}

// trial is one case. Its run returns a cell for each column.
type trial struct {
	title   string
	columns []string
	run     func(*site, timing) []string
}

func main() {
	var flags struct {
		Timing timing   `embed:""`
		Cases  []string `arg:"" optional:"" enum:"chain,errors,flood,hang" default:"chain,errors,flood,hang" help:"Any of ${enum}."`
	}
	kong.Parse(&flags, kong.Name("outgoing"))
	trials := map[string]trial{"chain": chainTrial(), "errors": errorsTrial(), "flood": floodTrial(), "hang": hangTrial()}
	for _, name := range flags.Cases {
		fmt.Fprintf(os.Stdout, "%s: %s\n\n%s\n", name, trials[name].title, markdown.Table(trials[name].table(flags.Timing)))
	}
}

func (t trial) table(times timing) [][]string {
	all := stacks()
	rows := make([][]string, 1+len(all))
	rows[0] = append([]string{""}, t.columns...)
	var running sync.WaitGroup
	for i, stack := range all {
		running.Go(func() {
			s := &site{stack: stack}
			defer s.close()
			rows[1+i] = append([]string{stack.name}, t.run(s, times)...)
		})
	}
	running.Wait()
	return rows
}
