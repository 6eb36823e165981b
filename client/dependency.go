package client

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/breaker"
	"github.com/headroom/headroom/internal/roster"
)

// dependency is the state of one service that is called.
type dependency struct {
	client      *Client
	name, label string
	epoch       time.Time
	// guard runs the quotas and the gate.
	guard    *headroom.Guard
	events   <-chan admit.Event
	setup    atomic.Pointer[setup]
	throttle throttle
	budget   budget
	latency  latency
	// lastSuccess is a time since epoch.
	lastSuccess atomic.Int64

	inFlight                                        atomic.Int64
	success, failed, pushedBack, refused, cancelled atomic.Uint64
	shadowRefused, retries                          atomic.Uint64

	// mu orders changes of setup.
	mu sync.Mutex
}

// setup is a dependency's settings, resolved. It does not change.
type setup struct {
	mode        admit.Mode
	attempts    int
	retryBudget float64
	breakers    []*breaker.Set
	// defaultBreaker says that breakers is not the user's choice.
	defaultBreaker bool
	throttled      bool
	hasChecks      bool
}

func (c *Client) newDependency(name string) *dependency {
	d := &dependency{client: c, name: name, label: cmp.Or(roster.Label(name), "(unnamed)"), epoch: time.Now()}
	d.guard = must(headroom.New(headroom.WithoutSystem(), headroom.WithAlgorithm(newCallersLaw)))
	d.events, _ = d.guard.Subscribe()
	d.budget.balance.Store(firstRetries * retryCost)
	d.lastSuccess.Store(-int64(time.Hour))
	d.setup.Store(&setup{})
	d.configure()
	return d
}

// configure brings the dependency in line with its client's policy and mode.
func (d *dependency) configure() *setup {
	d.mu.Lock()
	defer d.mu.Unlock()
	settings, mixed := d.client.policy.Load().settingsOf(d.name), d.name == overflowName
	next := &setup{
		mode:           d.client.guard.Mode(),
		attempts:       cmp.Or(settings.Attempts, d.client.attempts),
		retryBudget:    cmp.Or(settings.RetryBudget, defaultRetryBudget),
		defaultBreaker: len(settings.Breakers) == 0,
		throttled:      !settings.NoThrottle && !mixed,
		hasChecks:      len(settings.Checks) > 0,
	}
	if !settings.NoBreaker && !mixed {
		next.breakers = d.breakersFor(settings.Breakers)
	}
	if (d.client.uncapped || mixed) && settings.Gate.MaxLimit == 0 {
		settings.Checks = append(slices.Clip(settings.Checks), admit.CheckFunc(skipGate))
	} else if next.hasChecks {
		settings.Checks = append(slices.Clip(settings.Checks), admit.CheckFunc(nameInstance))
	}
	d.guard.SetMode(next.mode)
	must(d, d.guard.SetPolicy(headroom.Policy{Checks: settings.Checks, Gate: settings.Gate}))
	d.setup.Store(next)
	return next
}

func (d *dependency) breakersFor(all []breaker.Settings) []*breaker.Set {
	if len(all) == 0 {
		all = []breaker.Settings{{}}
	}
	spare := slices.Clone(d.setup.Load().breakers)
	_, named := d.client.policy.Load().Dependencies[d.name]
	sets := make([]*breaker.Set, len(all))
	for i, settings := range all {
		switch {
		case settings.Name == "" && i == 0:
			settings.Name = d.label
		case settings.Name == "":
			settings.Name = fmt.Sprintf("%s #%d", d.label, i+1)
		case !named:
			settings.Name += " " + d.label
		}
		if j := slices.IndexFunc(spare, func(set *breaker.Set) bool { return set.Settings() == settings }); j >= 0 {
			sets[i] = spare[j]
			spare = slices.Delete(spare, j, j+1)
		} else {
			sets[i] = must(breaker.NewSet(settings, d.client.guard.Publish))
		}
	}
	return sets
}

// must is for calls whose settings were validated before.
func must[T any](value T, err error) T {
	if err != nil {
		panic(fmt.Errorf("client: valid settings were rejected: %w", err))
	}
	return value
}

func (d *dependency) currentSetup() *setup {
	if current := d.setup.Load(); current.mode == d.client.guard.Mode() {
		return current
	}
	return d.configure()
}

func (d *dependency) now() time.Duration { return time.Since(d.epoch) }

func (d *dependency) report(snapshot *admit.Snapshot) {
	state := admit.DependencyState{
		Name: d.label, InFlight: int(d.inFlight.Load()), Latency: d.latency.usual(),
		Success: d.success.Load(), Failed: d.failed.Load(), PushedBack: d.pushedBack.Load(), Refused: d.refused.Load(),
		Cancelled: d.cancelled.Load(), ShadowRefused: d.shadowRefused.Load(), Retries: d.retries.Load(),
	}
	if d.name == overflowName && state == (admit.DependencyState{Name: d.label}) {
		return
	}
	setup, own := d.setup.Load(), d.guard.Snapshot()
	if setup.throttled {
		state.Throttle = d.throttle.heldShare(d.inFlight.Load())
	}
	for _, group := range own.Groups {
		state.Limit += group.Limit
	}
	for _, route := range own.Routes {
		state.ShadowRefused += route.ShadowRefused
	}
	snapshot.Outgoing.AddDependency(state)
	for _, set := range setup.breakers {
		set.Report(snapshot)
	}
}
