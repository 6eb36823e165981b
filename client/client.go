// Package client protects the calls that a service makes, over any transport.
// Most programs use it through headroomhttp.Transport or headroomgrpc.DialOptions.
//
// Each attempt at a call passes, in order:
//
//   - its dependency's breakers, which stop calls to what is failing;
//   - a throttle, which holds calls back while the dependency refuses most of them;
//   - quotas, if any are set;
//   - an adaptive cap on calls in flight: the same gate as a server's.
//
// None needs a number. Retries are off until WithAttempts or a Policy asks for them.
package client

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/internal/roster"
)

const (
	maxDependencies = 256
	// overflowName stands for the dependencies that found no room.
	overflowName = "(other)"
)

// Client holds what is known of each dependency. It is safe for concurrent use,
// runs no goroutine and needs no closing.
//
// It tracks the dependencies that its policy names and 256 others. One left
// unused for a minute makes room for another; calls that find no room are
// counted as "(other)" and meet no breaker, throttle or adaptive cap.
type Client struct {
	guard    *headroom.Guard
	attempts int
	uncapped bool
	policy   atomic.Pointer[Policy]
	// named is replaced whole, under mu. It holds the dependencies that the policy names.
	named    atomic.Pointer[map[string]*dependency]
	others   *roster.Roster[*dependency]
	overflow *dependency

	mu sync.Mutex
}

// Option changes a default of New.
type Option func(*Client)

// WithAttempts turns retries on: a call that is safe to repeat is sent up to
// attempts times in all, and never more than 10. Default: 1.
func WithAttempts(attempts int) Option {
	return func(c *Client) { c.attempts = min(max(attempts, 1), maxAttempts) }
}

// WithoutCap leaves out the adaptive cap, unless a policy sets Gate.MaxLimit. It
// is for a proxy, whose own guard already caps the very same requests.
func WithoutCap() Option { return func(c *Client) { c.uncapped = true } }

// New returns a client that follows guard's mode, and shows in its snapshots
// and events for as long as it lives. Make one and share it.
func New(guard *headroom.Guard, options ...Option) *Client {
	c := &Client{guard: guard, attempts: 1}
	for _, option := range options {
		option(c)
	}
	c.policy.Store(&Policy{})
	c.named.Store(&map[string]*dependency{})
	c.others = roster.New(maxDependencies, time.Minute, c.newDependency,
		func(_ string, d *dependency) bool { return d.inFlight.Load() == 0 })
	c.overflow = c.newDependency(overflowName)
	guard.AddSource((*source)(c))
	return c
}

// SetPolicy replaces the policy, or changes nothing and returns what is wrong
// with it. Learnt caps, and breakers whose settings are unchanged, keep their
// state. A call finishes against the settings that admitted it.
func (c *Client) SetPolicy(policy Policy) error {
	if err := policy.Validate(); err != nil {
		return fmt.Errorf("client: %w", err)
	}
	policy.Dependencies = maps.Clone(policy.Dependencies)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.policy.Store(&policy)
	named := make(map[string]*dependency, len(policy.Dependencies))
	for _, d := range c.dependencies() {
		d.configure()
		if _, ok := policy.Dependencies[d.name]; ok && named[d.name] == nil {
			named[d.name] = d
		}
	}
	for name := range policy.Dependencies {
		if named[name] == nil {
			named[name] = c.newDependency(name)
		}
	}
	c.named.Store(&named)
	return nil
}

// Call describes one call. Only Dependency is needed.
type Call struct {
	// Dependency names the service that is called.
	Dependency string
	// Instance is the address that is called, if the dependency has several.
	Instance string
	// Request is the call as quotas and the gate see it. A Normal priority
	// gives way to the context's: see WithPriority.
	Request admit.Request
	// Repeatable says that sending the call twice does no harm.
	Repeatable bool
}

// Do runs work once for each attempt at a call and returns its last error, or
// else the *admit.Refusal or context error that kept the call from starting.
// Classify says how errors are read.
func (c *Client) Do(ctx context.Context, call Call, work func(context.Context) error) error {
	exchange, err := c.Begin(ctx, call)
	if err != nil {
		return err
	}
	defer exchange.End()
	for {
		if err := work(ctx); !exchange.Answer(ctx, Classify(err)) {
			return err
		}
	}
}

func (c *Client) find(name string) *dependency {
	if d := (*c.named.Load())[name]; d != nil {
		return d
	}
	if d, ok := c.others.Get(name); ok {
		return d
	}
	return c.overflow
}

// dependencies lists each dependency once, the named ones first.
func (c *Client) dependencies() []*dependency {
	named := *c.named.Load()
	all := make([]*dependency, 0, len(named))
	for _, d := range named {
		all = append(all, d)
	}
	for _, d := range c.others.All() {
		if named[d.name] != d {
			all = append(all, d)
		}
	}
	return append(all, c.overflow)
}

// source is a Client as its guard sees it.
type source Client

func (s *source) Report(snapshot *admit.Snapshot) {
	for _, d := range (*Client)(s).dependencies() {
		d.report(snapshot)
	}
}
