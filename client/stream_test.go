package client_test

import (
	"testing"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/quota"
)

func (c caller) open() *client.Stream {
	c.t.Helper()
	exchange, err := c.Begin(c.t.Context(), stock)
	if err != nil {
		c.t.Fatal(err)
	}
	defer exchange.End()
	return exchange.Stream()
}

func TestStreams(t *testing.T) {
	timeline(t, "that stay quiet do not wedge a half-open breaker", func(c caller) {
		c.calls(20, stock, errBroken)
		time.Sleep(10 * time.Second)
		for range 3 {
			c.open()
		}
		c.want(stock, errOpen)
		time.Sleep(5*time.Second + time.Millisecond)
		c.wantSent(10, stock, nil, 10)
	})
	timeline(t, "count once, and hold a bulkhead until they end", func(c caller) {
		bulkhead, _ := quota.NewBulkhead(quota.BulkheadConfig{Name: "streams", Limit: 1})
		c.set(client.Settings{Checks: []admit.Check{bulkhead}})
		stream := c.open()
		time.Sleep(time.Hour)
		c.want(stock, &admit.Refusal{Reason: admit.ReasonConcurrency})
		stream.End(c.t.Context(), client.Result{Verdict: client.Failed})
		stream.End(c.t.Context(), client.Result{Verdict: client.Failed})
		if c.want(stock, nil); c.state() != (admit.DependencyState{Name: "stock", Success: 2, Refused: 1}) {
			c.t.Errorf("got %+v", c.state())
		}
	})
	timeline(t, "pass when the guard is off", func(c caller) {
		c.guard.SetMode(headroom.Off)
		if c.open().End(c.t.Context(), client.Result{}); c.state().Success != 0 {
			c.t.Errorf("got %+v", c.state())
		}
	})
}
