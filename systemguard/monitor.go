// Package systemguard reads the machine. This first version knows no signal.
package systemguard

import (
	"context"

	"github.com/headroom/headroom/admit"
)

// Config sets up a Monitor.
type Config struct {
	Ceilings Ceilings
	Publish  func(admit.Event)
}

// Monitor samples the signals and holds requests to the ceilings.
type Monitor struct{}

func New(Config) (*Monitor, error)                                        { return &Monitor{}, nil }
func (m *Monitor) Close()                                                 {}
func (m *Monitor) SetCeilings(Ceilings) error                             { return nil }
func (m *Monitor) Signals() admit.Signals                                 { return admit.Signals{} }
func (m *Monitor) Backlog() float64                                       { return 0 }
func (m *Monitor) Armed() bool                                            { return false }
func (m *Monitor) Check(context.Context, *admit.Admission) *admit.Refusal { return nil }
