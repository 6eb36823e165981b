package client

import (
	"errors"
	"fmt"
	"slices"

	"github.com/headroom/headroom/adaptive"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/bbr"
	"github.com/headroom/headroom/breaker"
)

const maxAttempts = 10

// Policy is the part of a client's set-up that can change while it runs. Package
// rules compiles one from a file. The zero value is the default.
type Policy struct {
	// Dependencies has the settings of each dependency by its name, which by
	// default is a URL's host as written, or a gRPC target without its scheme.
	Dependencies map[string]Settings
	// Default is for every dependency that is not named.
	Default Settings
}

// Settings are for one dependency. The zero value needs none of them.
type Settings struct {
	// Attempts is how often a call that is safe to repeat may be sent in all,
	// from 1 to 10. Default: as WithAttempts says, or else 1.
	Attempts int
	// RetryBudget is the retries that each success pays for, up to 1. Default: 0.1.
	RetryBudget float64
	// Breakers replace the default breaker. All must let a call pass. One with
	// no name is named after its dependency.
	Breakers []breaker.Settings
	// NoBreaker and NoThrottle turn those mechanisms off.
	NoBreaker, NoThrottle bool
	// Gate bounds the adaptive cap.
	Gate adaptive.Settings
	// Checks, such as quotas, run before each attempt. Pass the same values again to keep their counts.
	Checks []admit.Check
}

// Validate names the first bad setting and its fix.
func (p Policy) Validate() error {
	for name, settings := range p.Dependencies {
		if err := settings.Validate(); err != nil {
			return fmt.Errorf("dependency %q: %w", name, err)
		}
	}
	return p.Default.Validate()
}

// Validate names the first bad setting and its fix.
func (s Settings) Validate() error {
	switch {
	case s.Attempts < 0 || s.Attempts > maxAttempts:
		return fmt.Errorf("Attempts is %d; set it from 1 to %d", s.Attempts, maxAttempts)
	case !(s.RetryBudget >= 0 && s.RetryBudget <= 1):
		return fmt.Errorf("RetryBudget is %v; set it above 0 and at most 1, as in 0.1 for one retry in ten calls", s.RetryBudget)
	case s.NoBreaker && len(s.Breakers) > 0:
		return errors.New("NoBreaker is set beside Breakers; leave one out")
	case slices.Contains(s.Checks, nil):
		return errors.New("Checks has a nil check; leave it out")
	}
	for i, settings := range s.Breakers {
		if err := settings.Validate(); err != nil {
			return fmt.Errorf("breaker %d: %w", i+1, err)
		}
	}
	if s.Gate.Algorithm == nil {
		s.Gate.Algorithm = bbr.New
	}
	return s.Gate.Validate()
}

func (p *Policy) settingsOf(dependency string) Settings {
	if settings, named := p.Dependencies[dependency]; named {
		return settings
	}
	return p.Default
}
