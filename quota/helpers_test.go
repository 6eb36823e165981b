package quota_test

import (
	"context"
	"testing"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// client is the attributes of a request. Its values serve as both headers and query.
type client struct {
	peer   string
	values map[string]string
}

func (c *client) Attribute(_ context.Context, kind admit.AttributeKind, name string) string {
	if kind == admit.Peer {
		return c.peer
	}
	return c.values[name]
}

func from(peer string, pairs ...string) admit.Request {
	c := &client{peer, map[string]string{}}
	for i := 0; i < len(pairs); i += 2 {
		c.values[pairs[i]] = pairs[i+1]
	}
	return admit.Request{Attributes: c}
}

func guardWith(t *testing.T, checks ...admit.Check) *headroom.Guard {
	guard := must(headroom.New(headroom.WithChecks(checks...)))
	t.Cleanup(guard.Close)
	return guard
}

// expectPassed offers a request so many times, and finishes each that passes.
func expectPassed(t *testing.T, guard *headroom.Guard, request admit.Request, offered, want int) {
	t.Helper()
	got := count(offered, func() bool { return guard.Do(t.Context(), request, func(context.Context) error { return nil }) == nil })
	if got != want {
		t.Errorf("%d of %d passed, want %d", got, offered, want)
	}
}

func count(times int, passes func() bool) (passed int) {
	for range times {
		if passes() {
			passed++
		}
	}
	return passed
}
