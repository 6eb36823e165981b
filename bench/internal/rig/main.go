package rig

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"

	"github.com/alecthomas/kong"
	"github.com/zeromicro/go-zero/core/logx"

	"github.com/headroom/headroom/bench/internal/child"
)

// Main is the main function of a benchmark: serve in a child process, and
// otherwise the kong command, whose Run methods may take a context.
func Main(serve func(child.Link) error, command any, options ...kong.Option) {
	logx.Disable() // go-zero would log each refusal, and its statistics from the moment it is imported
	ServeIfChild(serve)
	// On one thread, and collecting seldom, the generator takes the least from the server.
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(400)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	parsed := kong.Parse(command, append(options, kong.BindTo(ctx, (*context.Context)(nil)))...)
	parsed.FatalIfErrorf(parsed.Run())
}

// ServeIfChild runs serve and exits, if this process is a child.
func ServeIfChild(serve func(child.Link) error) {
	parent, ok := child.Parent()
	if !ok {
		return
	}
	if err := serve(parent); err != nil && !errors.Is(err, io.EOF) {
		fmt.Fprintln(os.Stderr, "server:", err)
		os.Exit(1)
	}
	os.Exit(0)
}
