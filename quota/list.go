package quota

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/headroom/headroom/admit"
)

// ListConfig describes a List. It needs Key, and Allow or Deny or both.
type ListConfig struct {
	// Name appears in refusals and telemetry.
	Name string
	// Key is what the members are values of. For an address key, they are
	// addresses or networks such as 10.0.0.0/8.
	Key Key
	// Allow, unless it is nil, admits only its members.
	Allow []string
	// Deny refuses its members, even those in Allow.
	Deny []string
	// When chooses the requests that the list covers. Default: all.
	When Condition
	// Shadow counts what would be refused, but refuses nothing.
	Shadow bool
}

// List admits or refuses callers by who they are. Put it before the limits, so
// that a banned caller uses none of them. It is safe for concurrent use.
type List struct {
	rule
	allow, deny set
	allowAll    bool
	denied      *admit.Refusal
	scratches   sync.Pool
}

// NewList returns a list, or an error that names the field at fault.
func NewList(config ListConfig) (*List, error) { return (*List)(nil).With(config) }

// With returns a list for config that continues the totals of l, which may be nil.
func (l *List) With(config ListConfig) (*List, error) {
	allow, allowErr := newSet(config.Key, config.Allow)
	deny, denyErr := newSet(config.Key, config.Deny)
	if err := cmp.Or(config.Key.err, config.validate(), allowErr, denyErr); err != nil {
		return nil, configError(config.Name, err)
	}
	next := &List{
		rule:  rule{name: config.Name, description: config.describe(), key: config.Key, when: config.When, shadow: config.Shadow},
		allow: allow, deny: deny, allowAll: config.Allow == nil,
		denied:    &admit.Refusal{Reason: admit.ReasonDenied, Rule: config.Name},
		scratches: sync.Pool{New: newScratch},
	}
	if l == nil {
		next.inherit(nil)
	} else {
		next.inherit(&l.rule)
	}
	return next, nil
}

func (c *ListConfig) validate() error {
	switch {
	case len(c.Key.parts) == 0:
		return errors.New("a list has no Key; give one such as ByAddress()")
	case c.Allow == nil && c.Deny == nil:
		return errors.New("a list has neither Allow nor Deny; set one")
	}
	return nil
}

func (c *ListConfig) describe() string {
	switch {
	case c.Allow == nil:
		return fmt.Sprintf("deny %d by %v", len(c.Deny), c.Key)
	case c.Deny == nil:
		return fmt.Sprintf("allow %d by %v", len(c.Allow), c.Key)
	}
	return fmt.Sprintf("allow %d and deny %d by %v", len(c.Allow), len(c.Deny), c.Key)
}

// Allow reports whether the list admits a value of its key.
func (l *List) Allow(value string) bool {
	id := identity{key: value}
	if l.key.address() != nil {
		id.address = parseAddress(value)
	}
	return l.admits(id) || l.shadow
}

// Check refuses a request that the list does not admit.
func (l *List) Check(ctx context.Context, admission *admit.Admission) *admit.Refusal {
	if !l.covers(ctx, &admission.Request) {
		return nil
	}
	buffer, _ := l.scratches.Get().(*scratch)
	defer l.scratches.Put(buffer)
	if l.admits(l.key.identify(ctx, &admission.Request, buffer)) {
		return nil
	}
	return l.refuse(admission, l.denied)
}

func (l *List) admits(id identity) bool {
	ok := !l.deny.has(id) && (l.allowAll || l.allow.has(id))
	l.count(id.key, ok)
	return ok
}
