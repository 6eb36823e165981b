// Package headroom keeps a service answering on time when it is offered more
// than it can do, with no threshold to set.
//
// A Guard admits or refuses each piece of work. It runs the checks in order
// (rules, your own, system ceilings), then the adaptive gate, which caps the
// routes that it finds queueing. Most programs use a Guard through
// middleware/http or middleware/grpc.
package headroom

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/headroom/headroom/adaptive"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/systemguard"
)

// Guard protects one service. It is safe for concurrent use.
type Guard struct {
	config config
	gate   *adaptive.Gate
	system *systemguard.Monitor // nil after WithoutSystem
	events eventHub
	slots  sync.Pool
	// plan is all that the request path reads. It is replaced whole, under mu.
	plan atomic.Pointer[plan]

	mu      sync.Mutex
	sources []*admit.Source
}

// New returns a running guard. It needs no option. Call Close when done with it.
func New(options ...Option) (*Guard, error) {
	config, err := newConfig(options)
	if err != nil {
		return nil, fmt.Errorf("headroom: %w", err)
	}
	g := &Guard{config: config}
	g.slots.New = func() any { return &slot{guard: g} }
	gate := adaptive.Config{Settings: config.gate, Publish: g.Publish}
	if err = gate.Validate(); err == nil && !config.noSystem {
		g.system, err = systemguard.New(systemguard.Config{Ceilings: config.ceilings, Publish: g.Publish})
		gate.System = g.system
	}
	if err == nil {
		g.gate, err = adaptive.New(gate)
	}
	if err != nil {
		return nil, fmt.Errorf("headroom: %w", err)
	}
	g.gate.SetShadow(config.mode != Enforce)
	g.plan.Store(&plan{mode: config.mode, checks: config.checks, replaced: make(chan struct{})})
	return g, nil
}

// Close stops the guard's goroutine, refuses the requests that are waiting and
// ends every subscription. Permits stay safe to finish, and later requests pass
// as in mode Off, except that Wait fails, so that workers stop. Closing twice
// does nothing.
func (g *Guard) Close() {
	g.replan(func(p *plan) { p.closed, p.mode = true, Off })
	g.gate.Close()
	if g.system != nil {
		g.system.Close()
	}
	g.events.close()
}

// Name returns the name that the guard has in telemetry.
func (g *Guard) Name() string { return g.config.name }

// Saturation returns demand over capacity. It is cheaper than a Snapshot.
func (g *Guard) Saturation() admit.Saturation { return g.gate.Saturation() }

// Snapshot returns the guard's state now.
func (g *Guard) Snapshot() Snapshot {
	snapshot := Snapshot{Time: time.Now(), Guard: g.config.name, Mode: g.Mode()}
	if g.system != nil {
		snapshot.System = g.system.Signals()
	}
	g.gate.Report(&snapshot)
	snapshot.Events = g.events.latest() // after the report, which may lift an idle cap
	g.mu.Lock()
	sources := g.sources
	g.mu.Unlock()
	for _, source := range sources {
		(*source).Report(&snapshot)
	}
	snapshot.Settle()
	return snapshot
}

// AddSource has source add its state to every snapshot, until remove is called.
func (g *Guard) AddSource(source admit.Source) (remove func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.sources = with(g.sources, &source)
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.sources = without(g.sources, &source)
	}
}
