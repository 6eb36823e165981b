// Command headroom demonstrates Headroom, protects a service in any language as
// a proxy, checks and converts rules, and measures a service's capacity.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"runtime/debug"
	"syscall"

	"github.com/alecthomas/kong"
)

// commands lists the commands. Each has a file of its own and a method
// Run(context.Context, streams) error. The context ends on an interrupt.
type commands struct {
	Version kong.VersionFlag `help:"Print the version."`

	Demo           demoCommand           `cmd:"" help:"Overload a small service without and with Headroom, side by side."`
	Proxy          proxyCommand          `cmd:"" help:"Protect an HTTP, gRPC or WebSocket service in any language."`
	Capacity       capacityCommand       `cmd:"" help:"Find the highest rate that a service answers on time."`
	Check          checkCommand          `cmd:"" help:"Validate a rules file, and point out rules that can never match."`
	Schema         schemaCommand         `cmd:"" help:"Print the JSON Schema of a rules file, for editors."`
	Publish        publishCommand        `cmd:"" help:"Store a rules file in Redis, from where it reaches every instance."`
	Fetch          fetchCommand          `cmd:"" help:"Print the rules that are published in Redis."`
	ImportSentinel importSentinelCommand `cmd:"" help:"Print a rules file that decides as Sentinel's rule files do."`
}

// streams is where a command writes: results to out, progress and logs to err.
type streams struct {
	out, err io.Writer
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second interrupt kills a command that is slow to wind down.
	context.AfterFunc(ctx, stop)
	status := run(ctx, os.Args[1:], streams{os.Stdout, os.Stderr})
	stop()
	os.Exit(status)
}

// run runs one command line and returns the exit status: 1 if the command
// failed, 2 if the line was wrong.
func run(ctx context.Context, args []string, std streams) int {
	helped := false
	parser := kong.Must(&commands{},
		kong.Name("headroom"),
		kong.Description("Keeps a service answering on time when it is offered more than it can do."),
		kong.Vars{"version": version()},
		kong.Writers(std.out, std.err),
		kong.Exit(func(int) { helped = true }),
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.Bind(std),
	)
	if len(args) == 0 || args[0] == "help" {
		args = append([]string{"--help"}, args[min(1, len(args)):]...)
	}
	command, err := parser.Parse(args)
	if helped {
		return 0
	}
	if err != nil {
		parser.Errorf("%s", withoutPasswords(err))
		fmt.Fprintf(std.err, "See %s --help\n", commandOf(err))
		return 2
	}
	if err := command.Run(); err != nil {
		parser.Errorf("%s", withoutPasswords(err))
		return 1
	}
	return 0
}

// withoutPasswords hides the credentials of URLs, which an error repeats when one is typed in the wrong place.
func withoutPasswords(err error) string {
	return regexp.MustCompile(`(:/+)[^\s/]*:\S*@`).ReplaceAllString(err.Error(), "${1}xxxxx@")
}

// commandOf returns the command that a wrong line got as far as, such as "headroom demo".
func commandOf(err error) string {
	if wrong, ok := errors.AsType[*kong.ParseError](err); ok && wrong.Context != nil && wrong.Context.Selected() != nil {
		return wrong.Context.Selected().FullPath()
	}
	return "headroom"
}

// version is the module's, as the go command recorded it.
func version() string {
	build, ok := debug.ReadBuildInfo()
	if !ok {
		return "headroom (unknown version)"
	}
	return "headroom " + build.Main.Version + " " + build.GoVersion
}
