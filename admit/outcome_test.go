package admit_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"testing"

	"github.com/headroom/headroom/admit"
)

func TestClassify(t *testing.T) {
	for _, c := range []struct {
		err  error
		want admit.Outcome
	}{
		{nil, admit.OutcomeSuccess},
		{admit.Mark(nil, admit.OutcomeOverloaded), admit.OutcomeSuccess},
		{io.EOF, admit.OutcomeFailed},
		{context.Canceled, admit.OutcomeAbandoned},
		{fmt.Errorf("query: %w", context.DeadlineExceeded), admit.OutcomeAbandoned},
		{&net.OpError{Op: "read", Err: os.ErrDeadlineExceeded}, admit.OutcomeAbandoned},
		{&admit.Refusal{Reason: admit.ReasonOverload}, admit.OutcomeIgnored},
		{admit.Mark(context.Canceled, admit.OutcomeIgnored), admit.OutcomeIgnored},
		{errors.Join(io.EOF, admit.Mark(io.EOF, admit.OutcomeOverloaded)), admit.OutcomeOverloaded},
		{admit.Mark(admit.Mark(io.EOF, admit.OutcomeOverloaded), admit.OutcomeIgnored), admit.OutcomeIgnored},
	} {
		if got := admit.Classify(c.err); got != c.want {
			t.Errorf("%v: got %v, want %v", c.err, got, c.want)
		}
	}
}

func TestAMarkedErrorIsStillItself(t *testing.T) {
	if err := admit.Mark(io.EOF, admit.OutcomeOverloaded); !errors.Is(err, io.EOF) || err.Error() != "EOF" {
		t.Errorf("got %v, want EOF", err)
	}
}

func TestValuesOutOfRangePrintAsTheNearest(t *testing.T) {
	got := fmt.Sprint(admit.Priority(-128), admit.Priority(0), admit.Priority(127), admit.Mode(255), admit.Outcome(255))
	if want := "sheddable normal critical off failed"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
