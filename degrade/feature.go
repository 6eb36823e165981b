package degrade

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/headroom/headroom/admit"
)

const (
	maxFeatures  = 1000
	maxNameBytes = 200
)

// Feature is something that the service can do without. It is also an
// admit.Check, which refuses while the feature is off.
type Feature struct {
	off     atomic.Bool
	refusal admit.Refusal

	// The rest is guarded by Levels.mu.
	declared bool
	// declaredOffAt is the code's level and offAt the one in force; 0 is none.
	declaredOffAt, offAt int
	position             Switch
}

func newFeature(name string) *Feature {
	return &Feature{refusal: admit.Refusal{Reason: admit.ReasonFeatureOff, Rule: name, RetryAfter: 10 * time.Second}}
}

// On reports whether the feature is on. It is one atomic load.
func (f *Feature) On() bool { return !f.off.Load() }

// Err returns nil while the feature is on and an *admit.Refusal while it is
// off, which a Fallback answers like any other refusal.
func (f *Feature) Err() error {
	if f.On() {
		return nil
	}
	return &f.refusal
}

// Check refuses a guard's request while the feature is off.
func (f *Feature) Check(context.Context, *admit.Admission) *admit.Refusal {
	if f.On() {
		return nil
	}
	return &f.refusal
}

func (f *Feature) offAtLevel(level int) bool {
	return f.position == Off || f.position == Auto && f.offAt > 0 && level >= f.offAt
}

func validateName(name string) error {
	switch {
	case name == "":
		return errors.New("the name is empty; give one")
	case len(name) > maxNameBytes || !utf8.ValidString(name):
		return fmt.Errorf("the name must be UTF-8 and at most %d bytes long", maxNameBytes)
	}
	return nil
}
