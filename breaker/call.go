package breaker

import (
	"context"
	"errors"
	"time"

	"github.com/headroom/headroom/admit"
)

// Result is how a call ended.
type Result uint8

// The results.
const (
	// Success is any answer that shows the dependency at work.
	Success Result = iota
	// Failure counts against the dependency.
	Failure
	// Ignored counts as neither. An ignored probe makes room for another.
	Ignored
)

// Classify is how Do and Call.Done read an error. A cancellation, a refusal and
// an error wrapped by headroom.Ignore are ignored; any other is a failure.
func Classify(err error) Result {
	if err == nil {
		return Success
	}
	return classifyError(err)
}

func classifyError(err error) Result {
	outcome, marked := admit.Marked(err)
	if marked && outcome == admit.OutcomeIgnored || errors.Is(err, context.Canceled) || errors.Is(err, admit.ErrRefused) {
		return Ignored
	}
	return Failure
}

// Call is one call that a breaker allowed. Do not copy it once in use. After it
// is finished its methods do nothing, as on the zero Call.
type Call struct {
	breaker *Breaker
	ticket  ticket
}

// Done finishes the call with the result that Classify gives err.
func (c *Call) Done(err error) { c.Finish(Classify(err)) }

// Finish is Done for a caller that has chosen the result itself.
func (c *Call) Finish(result Result) {
	if b := c.breaker; b != nil {
		c.breaker = nil
		b.finish(c.ticket, result)
	}
}

// Ending is what a caller that watches all its calls knows about one of them.
type Ending struct {
	Result Result
	// Took is the call's time, less its waits for anything but the dependency.
	Took time.Duration
	// Unfinished is how many other calls are under way. Errors often come sooner
	// than successes, so the breaker stays closed while these calls outnumber
	// the bad ones more than four to one.
	Unfinished int
}

// End is Finish with more evidence.
func (c *Call) End(ending Ending) {
	if b := c.breaker; b != nil {
		c.breaker = nil
		b.end(c.ticket.phase(), ending)
	}
}

// outvotes reports whether the calls under way leave so many bad ones no verdict yet.
func (e Ending) outvotes(bad int64) bool { return int64(e.Unfinished) > 4*bad }
