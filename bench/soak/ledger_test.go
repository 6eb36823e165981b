package soak

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/bench/internal/markdown"
)

// account is what became of one route's requests, counted without the guard's help.
type account struct {
	// arrived is counted before the guard, and ran behind it.
	arrived, ran atomic.Uint64
	// messages are those that client streams delivered. The guard counts the ones that it paces.
	messages atomic.Uint64
	// The rest is what clients saw, on routes whose clients always wait for the reply.
	sent, succeeded, refused atomic.Uint64
}

// ledger has an account for each route, under the name that the guard must give it.
type ledger struct {
	mu       sync.Mutex
	accounts map[string]*account
}

func (l *ledger) of(route string) *account {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.accounts == nil {
		l.accounts = map[string]*account{}
	}
	if l.accounts[route] == nil {
		l.accounts[route] = new(account)
	}
	return l.accounts[route]
}

// audit compares the guard's counts with the ledger's and returns both as a table.
func (l *ledger) audit(t *testing.T, snapshot headroom.Snapshot) string {
	counted := map[string]admit.RouteState{}
	var refused uint64
	for _, route := range snapshot.Routes {
		counted[route.Name] = route
		refused += route.Refused
		l.of(route.Name)
	}
	for _, count := range refusals(snapshot) {
		refused -= count
	}
	if refused != 0 {
		t.Errorf("refusals by route and by reason differ by %d", int64(refused))
	}
	rows := [][]string{{"route", "arrived", "counted", "success", "overloaded", "ignored", "refused", "cancelled", "in flight"}}
	for _, name := range slices.Sorted(maps.Keys(l.accounts)) {
		own, route := l.accounts[name], counted[name]
		own.compare(t, name, route)
		row := []string{name}
		for _, count := range []uint64{
			own.arrived.Load(), ended(route), route.Success, route.Overloaded, route.Ignored, route.Refused, route.Cancelled, uint64(route.InFlight),
		} {
			row = append(row, fmt.Sprint(count))
		}
		rows = append(rows, row)
	}
	return markdown.Table(rows)
}

func refusals(snapshot headroom.Snapshot) map[admit.Reason]uint64 {
	byReason := map[admit.Reason]uint64{}
	for _, count := range snapshot.Refusals {
		if !count.Shadow {
			byReason[count.Reason] += count.Count
		}
	}
	return byReason
}

func ended(route admit.RouteState) uint64 {
	return route.Success + route.Overloaded + route.Ignored + route.Refused + route.Cancelled
}

func (a *account) compare(t *testing.T, name string, route admit.RouteState) {
	expect := func(what string, counted, least, extra uint64) {
		if counted < least || counted > least+extra {
			t.Errorf("%s: the guard counted %d for %d that %s", name, counted, least, what)
		}
	}
	messages := a.messages.Load()
	expect("arrived", ended(route), a.arrived.Load(), messages)
	expect("ran", route.Success+route.Overloaded+route.Ignored, a.ran.Load(), messages)
	if sent := a.sent.Load(); sent > 0 {
		expect("clients sent", ended(route), sent, messages)
		expect("clients saw succeed", route.Success, a.succeeded.Load(), messages)
		expect("clients saw refused", route.Refused, a.refused.Load(), 0)
	}
}
