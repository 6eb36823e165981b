package degrade

import (
	"fmt"
	"maps"
	"slices"

	"github.com/headroom/headroom/internal/roster"
)

// Pin holds the level, whatever the load, until Unpin.
func (l *Levels) Pin(level int) error {
	if err := validateLevel("the level", level); err != nil {
		return fmt.Errorf("degrade: %w", err)
	}
	l.setPin(true, level)
	return nil
}

// Unpin lets the level follow the load again.
func (l *Levels) Unpin() { l.setPin(false, 0) }

func (l *Levels) setPin(pinned bool, level int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pinned, l.pin = pinned, level
	if pinned {
		l.applyLocked("pinned", "an operator pinned it")
	} else {
		l.applyLocked("unpinned", "an operator unpinned it")
	}
}

// Override holds a feature on or off, whatever the level, until ClearOverride.
// The code or the policy must have declared it.
func (l *Levels) Override(name string, on bool) error {
	if on {
		return l.setSwitch(name, On)
	}
	return l.setSwitch(name, Off)
}

// ClearOverride leaves a feature to the level again. An unknown one has no override to clear.
func (l *Levels) ClearOverride(name string) { _ = l.setSwitch(name, Auto) }

func (l *Levels) setSwitch(name string, position Switch) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	f := l.features[name]
	if f == nil {
		return fmt.Errorf("degrade: no feature is named %q; the features are %q", roster.Label(name), slices.Sorted(maps.Keys(l.features)))
	}
	f.position = position
	l.refreshLocked(name, f, "switched")
	return nil
}
