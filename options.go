package headroom

import (
	"errors"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/headroom/headroom/adaptive"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/bbr"
	"github.com/headroom/headroom/systemguard"
)

// Option changes a default of New.
type Option func(*config)

type config struct {
	name     string
	mode     Mode
	gate     adaptive.Settings
	ceilings systemguard.Ceilings
	checks   []Check
	classify func(error) Outcome
	noSystem bool
}

// WithName names the guard in telemetry. Default: "default".
func WithName(name string) Option { return func(c *config) { c.name = name } }

// WithMode sets the mode to start in. Default: Enforce.
func WithMode(mode Mode) Option { return func(c *config) { c.mode = mode } }

// WithAlgorithm chooses the law that moves each cap: bbr.New (the default),
// gradient.NewGradient2, gradient.NewVegas or a constructor of your own.
func WithAlgorithm(newAlgorithm func() adaptive.Algorithm) Option {
	return func(c *config) { c.gate.Algorithm = newAlgorithm }
}

// WithMinLimit keeps every cap at or above limit. Default: no minimum.
func WithMinLimit(limit int) Option { return func(c *config) { c.gate.MinLimit = limit } }

// WithMaxLimit keeps every cap at or below limit, from the start: routes that
// no overload has capped share one cap of this size. Default: no maximum.
func WithMaxLimit(limit int) Option { return func(c *config) { c.gate.MaxLimit = limit } }

// WithLatencyTarget lowers a cap while the 99th percentile of latency is above p99. Default: none.
func WithLatencyTarget(p99 time.Duration) Option {
	return func(c *config) { c.gate.LatencyTarget = p99 }
}

// WithCeilings adds fixed ceilings on system signals. By default only memory has one.
func WithCeilings(ceilings systemguard.Ceilings) Option {
	return func(c *config) { c.ceilings = ceilings }
}

// WithoutSystem makes a guard that reads no system signal, has no ceilings and
// runs no goroutine. It suits work that runs elsewhere, such as calls to one dependency.
func WithoutSystem() Option { return func(c *config) { c.noSystem = true } }

// WithChecks adds checks of your own. They run in order, after the rules and before the system ceilings.
func WithChecks(checks ...Check) Option {
	return func(c *config) { c.checks = append(c.checks, checks...) }
}

// WithClassifier replaces admit.Classify as the mapping from a non-nil error
// given to Permit.Done to an outcome. Overloaded and Ignore still win.
func WithClassifier(classify func(error) Outcome) Option {
	return func(c *config) { c.classify = classify }
}

func newConfig(options []Option) (config, error) {
	c := config{name: "default", gate: adaptive.Settings{Algorithm: bbr.New}, classify: admit.Classify}
	for _, option := range options {
		if option == nil {
			return c, errors.New("an option is nil; leave it out")
		}
		option(&c)
	}
	switch {
	case c.name == "" || !utf8.ValidString(c.name):
		return c, fmt.Errorf("WithName is %q; pass a name in UTF-8, or leave the option out", c.name)
	case c.mode > Off:
		return c, fmt.Errorf("WithMode is %d; pass Enforce, Shadow or Off", c.mode)
	case c.noSystem && c.ceilings != (systemguard.Ceilings{}):
		return c, errors.New("WithCeilings needs the signals that WithoutSystem turns off; leave one of them out")
	case c.gate.Algorithm != nil && c.gate.Algorithm() == nil:
		return c, errors.New("the constructor given to WithAlgorithm returns nil; have it return a law, as bbr.New does")
	case c.classify == nil:
		return c, errors.New("WithClassifier is nil; pass a function, or leave the option out")
	case slices.Contains(c.checks, nil):
		return c, errors.New("WithChecks has a nil check; leave it out")
	}
	return c, nil
}
