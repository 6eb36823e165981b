package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/console"
	"github.com/headroom/headroom/internal/pause"
	headroomhttp "github.com/headroom/headroom/middleware/http"
)

type demoCommand struct {
	Keep     bool          `help:"Repeat calm and overload until interrupted, to watch the console."`
	Port     uint16        `placeholder:"PORT" help:"The console's port on 127.0.0.1. Default: a free one."`
	Overload time.Duration `default:"10s" help:"How long the overload lasts."`
}

func (c *demoCommand) Run(ctx context.Context, std streams) error {
	if c.Overload < time.Second || c.Overload > time.Hour {
		return fmt.Errorf("--overload is %v; give 1s to 1h", c.Overload)
	}
	guard, err := headroom.New(headroom.WithName("demo"))
	if err != nil {
		return err
	}
	defer guard.Close()
	page, err := console.New(guard)
	if err != nil {
		return err
	}
	defer page.Close()
	pageURL, stopPage, err := serveOnLoopback(c.Port, page)
	if err != nil {
		return fmt.Errorf("serve the console: %w; choose another --port", err)
	}
	defer stopPage()

	without, err := startDemoSide(newDemoService())
	if err != nil {
		return err
	}
	defer without.stop()
	with, err := startDemoSide(headroomhttp.Middleware(guard)(newDemoService()))
	if err != nil {
		return err
	}
	defer with.stop()

	fmt.Fprintf(std.out, `Two copies of one service get the same requests. Each has %d database connections and
holds one for %v, so it can answer %d requests a second. One copy has Headroom's
middleware, with nothing configured. On time means within %v.

Its console: %s
`, demoConnections, demoQuery, demoCapacity, demoTarget, pageURL)
	// Before and after the overload there is calm, a quarter as long.
	overload := c.Overload.Round(time.Second)
	cycle := demoCycle{calm: (overload/4 + time.Second - 1).Truncate(time.Second), overload: overload}
	for first := true; ctx.Err() == nil && (first || c.Keep); first = false {
		showDemoCycle(ctx, std.out, cycle, without, with)
	}
	if !c.Keep {
		fmt.Fprintln(std.out, "\nRun it with --keep to watch the console for longer.")
	}
	return nil
}

func serveOnLoopback(port uint16, handler http.Handler) (url string, stop func(), err error) {
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return "", nil, err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })
	return "http://" + listener.Addr().String() + "/", func() { _ = server.Close(); serving.Wait() }, nil
}

// showDemoCycle loads both sides, prints a line each second, and sums up the overload.
func showDemoCycle(ctx context.Context, out io.Writer, cycle demoCycle, without, with *demoSide) {
	start := time.Now()
	var loading sync.WaitGroup
	for _, side := range []*demoSide{without, with} {
		side.seconds = make([]demoTally, cycle.length()/time.Second)
		loading.Go(func() { side.load(ctx, start, cycle) })
	}
	const row = "%6s %8s   %-36s   %s\n"
	const columns = "on time                late  refused"
	fmt.Fprintf(out, "\n"+row+row, "", "", "WITHOUT HEADROOM", "WITH HEADROOM", "second", "offered", columns, columns)
	for second := range int(cycle.length() / time.Second) {
		// Once the target has passed too, whatever is unanswered is late.
		if pause.For(ctx, time.Until(start.Add(time.Duration(second+1)*time.Second+2*demoTarget))); ctx.Err() != nil {
			break
		}
		left, right := without.tally(second, second+1), with.tally(second, second+1)
		fmt.Fprintf(out, row, fmt.Sprint(second+1), fmt.Sprint(right.offered), left.line(), right.line())
	}
	loading.Wait()
	if ctx.Err() != nil {
		return
	}
	from, to := int(cycle.calm/time.Second), int((cycle.calm+cycle.overload)/time.Second)
	fmt.Fprintf(out, "\nDuring the overload, of the %d requests that the service could have answered:\n", demoCapacity*(to-from))
	fmt.Fprintf(out, "  without Headroom  %s\n", without.tally(from, to).summary(to-from))
	fmt.Fprintf(out, "  with Headroom     %s\n", with.tally(from, to).summary(to-from))
}

func (t demoTally) line() string {
	const barWidth = 16
	bar := strings.Repeat("#", min(barWidth, barWidth*t.onTime/demoCapacity))
	return fmt.Sprintf("%4d %-*s %5d %8d", t.onTime, barWidth, bar, t.offered-t.onTime-t.refused, t.refused)
}

func (t demoTally) summary(seconds int) string {
	return fmt.Sprintf("%5d on time (%d%%); a request that was let in took %v on average", t.onTime,
		100*t.onTime/(demoCapacity*seconds), (t.waited / time.Duration(cmp.Or(t.offered-t.refused, 1))).Round(time.Millisecond))
}
