package degrade

import (
	"cmp"
	"fmt"
	"time"
)

// MaxLevel is the highest level. Level 0 has everything on.
const MaxLevel = 3

// Switch is an operator's say over a feature.
type Switch uint8

// The positions of a switch.
const (
	// Auto leaves the feature to the level.
	Auto Switch = iota
	// On and Off hold whatever the level is.
	On
	Off
)

func (s Switch) String() string { return [...]string{"auto", "on", "off"}[min(s, Off)] }

// Policy is the part of the levels' set-up that can change while they run.
// Package rules compiles one from a file. The zero value is the default.
type Policy struct {
	// Thresholds are the loads above which levels 1, 2 and 3 begin. Default: 0.8, 0.9 and 1.5.
	Thresholds [MaxLevel]float64
	// Hold is how long the load must stay lower before the level steps down. Default: 30 s.
	Hold time.Duration
	// Pinned holds the level at Level, whatever the load.
	Pinned bool
	Level  int
	// Features declares features by name, or overrides what the code declared.
	Features map[string]FeaturePolicy
}

// FeaturePolicy is a policy's say over one feature.
type FeaturePolicy struct {
	// OffAt is the level, 1 to 3, that turns the feature off. Default: as the code says, or else none.
	OffAt  int
	Switch Switch
}

// Validate names the first bad setting and its fix.
func (p Policy) Validate() error {
	if err := validateLevel("Level", p.Level); err != nil {
		return err
	}
	p = p.withDefaults()
	switch t := p.Thresholds; {
	case !(0 < t[0] && t[0] <= t[1] && t[1] <= t[2]):
		return fmt.Errorf("Thresholds are %v; they must be above 0 and rise, as in 0.8, 0.9, 1.5", t)
	case p.Hold < 0:
		return fmt.Errorf("Hold is %v; set it above 0, or leave it out for the default", p.Hold)
	case p.Level != 0 && !p.Pinned:
		return fmt.Errorf("Level is %d but Pinned is false; set Pinned, or leave Level out", p.Level)
	case len(p.Features) > maxFeatures:
		return fmt.Errorf("Features has %d entries; keep to %d", len(p.Features), maxFeatures)
	}
	for name, feature := range p.Features {
		if err := cmp.Or(validateName(name), validateLevel("OffAt", feature.OffAt), feature.Switch.validate()); err != nil {
			return fmt.Errorf("feature %q: %w", name, err)
		}
	}
	return nil
}

func (s Switch) validate() error {
	if s > Off {
		return fmt.Errorf("Switch is %d; use Auto, On or Off", s)
	}
	return nil
}

func validateLevel(field string, level int) error {
	if level < 0 || level > MaxLevel {
		return fmt.Errorf("%s is %d; levels run from 0 to %d", field, level, MaxLevel)
	}
	return nil
}

func (p Policy) withDefaults() Policy {
	for i, threshold := range [...]float64{0.8, 0.9, 1.5} {
		p.Thresholds[i] = cmp.Or(p.Thresholds[i], threshold)
	}
	p.Hold = cmp.Or(p.Hold, 30*time.Second)
	return p
}

// levelFor is the level that a load asks for.
func (p *Policy) levelFor(load float64) (level int) {
	for level < MaxLevel && load > p.Thresholds[level] {
		level++
	}
	return level
}
