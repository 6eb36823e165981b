// Package child runs a benchmark's server as a process of its own, at a lower
// priority than the load generator so that the generator keeps its schedule.
package child

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
)

// variable marks a process as a child.
const variable = "HEADROOM_BENCH_CHILD"

// Link carries JSON values between a parent and its child.
type Link struct {
	*json.Encoder
	*json.Decoder
}

// Parent returns the link to this process's parent, if Start made the process.
// Decode fails with io.EOF once the parent has gone.
func Parent() (link Link, ok bool) {
	return Link{json.NewEncoder(os.Stdout), json.NewDecoder(os.Stdin)}, os.Getenv(variable) != ""
}

// Process is a running child.
type Process struct {
	Link
	command *exec.Cmd
}

// Start runs this program again as a child.
func Start(ctx context.Context) (*Process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return StartProgram(ctx, os.Stderr, self)
}

// StartProgram runs any program as a child, with its standard error going to log.
func StartProgram(ctx context.Context, log io.Writer, program string, args ...string) (*Process, error) {
	command := exec.CommandContext(ctx, "nice", append([]string{"-n", "10", program}, args...)...)
	command.Env = append(os.Environ(), variable+"=1")
	command.Stderr = log
	in, inErr := command.StdinPipe()
	out, outErr := command.StdoutPipe()
	if err := errors.Join(inErr, outErr, command.Start()); err != nil {
		return nil, fmt.Errorf("start %s: %w", program, err)
	}
	return &Process{Link{json.NewEncoder(in), json.NewDecoder(out)}, command}, nil
}

// Ask sends the child a question and decodes its answer.
func (p *Process) Ask(question, answer any) error {
	err := p.Encode(question)
	if err == nil {
		err = p.Decode(answer)
	}
	if err != nil {
		return fmt.Errorf("the server process did not answer: %w", err)
	}
	return nil
}

// PID returns the child's process id.
func (p *Process) PID() int { return p.command.Process.Pid }

// Stop kills the child and waits for it.
func (p *Process) Stop() {
	_ = p.command.Process.Kill()
	_ = p.command.Wait()
}
