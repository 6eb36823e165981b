// Package adaptive is the gate. This first version admits everything.
package adaptive

import (
	"context"
	"sync"
	"time"

	"github.com/headroom/headroom/admit"
)

// System is what the gate reads of the machine. Both methods must be quick.
type System interface {
	// Signals returns the latest readings.
	Signals() admit.Signals
	// Backlog returns the runnable goroutines for each of GOMAXPROCS, read
	// now, or 0 if unknown. The gate calls it at most every 2 ms.
	Backlog() float64
}

// Config sets up a gate. Only Settings.Algorithm is needed.
type Config struct {
	Settings
	System  System
	Publish func(admit.Event)
}

// Manner is how a request wants to be treated when its cap is full.
type Manner uint8

// The manners.
const (
	Refusable Manner = iota
	Paced
	Worker
)

// Gate caps the routes that are queueing.
type Gate struct {
	closed chan struct{}
	once   sync.Once
}

// Slot is the caller's memory for one request.
type Slot struct{ shadowed *admit.Refusal }

func (s *Slot) Reset()                   { s.shadowed = nil }
func (s *Slot) Waited() time.Duration    { return 0 }
func (s *Slot) Shadowed() *admit.Refusal { return s.shadowed }

func New(c Config) (*Gate, error) { return &Gate{closed: make(chan struct{})}, c.Validate() }

func (g *Gate) Enter(ctx context.Context, _ *Slot, _ *admit.Request, _ Manner) error {
	return ctx.Err()
}
func (g *Gate) Leave(_ *Slot, outcome admit.Outcome) admit.Outcome        { return outcome }
func (g *Gate) Detach(*Slot)                                              {}
func (g *Gate) Pause(*Slot)                                               {}
func (g *Gate) Resume(*Slot)                                              {}
func (g *Gate) CountRejected(*admit.Request, error)                       {}
func (g *Gate) CountShadowed(s *Slot, _ *admit.Request, r *admit.Refusal) { s.shadowed = r }
func (g *Gate) RefuseEarly(*admit.Request) *admit.Refusal                 { return nil }
func (g *Gate) Limit(string) int                                          { return 0 }
func (g *Gate) SetShadow(bool)                                            {}
func (g *Gate) Configure(s Settings) error                                { return s.Validate() }
func (g *Gate) Saturation() admit.Saturation                              { return admit.Saturation{} }
func (g *Gate) Report(*admit.Snapshot)                                    {}
func (g *Gate) Closed() <-chan struct{}                                   { return g.closed }
func (g *Gate) Close()                                                    { g.once.Do(func() { close(g.closed) }) }
