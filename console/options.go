package console

import (
	"context"
	"strings"
)

// RulesEditor is the rules that a console edits. *rules.Live is one.
type RulesEditor interface {
	// Text returns the text in force and its version.
	Text() (text, version string)
	// Validate returns what is wrong with text, and what is doubtful in it.
	Validate(text string) (warnings []string, err error)
	// Apply puts text in force. If baseVersion is no longer the latest it changes
	// nothing, and returns an error whose method Conflict() bool returns true.
	Apply(ctx context.Context, text, baseVersion string) error
	// Durable reports whether an applied change outlives a restart.
	Durable() bool
}

// Switches is the degradation levels that a console sets. *degrade.Levels is one.
type Switches interface {
	Pin(level int) error
	Unpin()
	Override(feature string, on bool) error
	ClearOverride(feature string)
}

// Option changes a default of New.
type Option func(*config)

type config struct {
	token    string
	rules    RulesEditor
	switches Switches
}

// WithToken lets whoever has the token use what WithRules and WithSwitches
// offer. Make it long and random. Default, and with "": the console is read-only.
func WithToken(token string) Option { return func(c *config) { c.token = strings.TrimSpace(token) } }

// WithRules lets the token's holder read, validate and apply rules.
func WithRules(rules RulesEditor) Option { return func(c *config) { c.rules = rules } }

// WithSwitches lets the token's holder pin a level and flip a feature's switch.
func WithSwitches(switches Switches) Option { return func(c *config) { c.switches = switches } }
