package rules

import (
	"context"
	"errors"
	"fmt"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/degrade"
	"github.com/headroom/headroom/quota"
)

// Option gives Watch something that rules may refer to. A text that needs what was not given is rejected.
type Option func(*options)

type options struct {
	store  quota.Store
	calls  *client.Client
	levels *degrade.Levels
	keys   map[string]valueFunc
	// proxying says that a dependency has no breaker or throttle unless its entry asks.
	proxying bool
}

// WithStore has limits with "shared: true" count in store, such as a *redisquota.Store.
func WithStore(store quota.Store) Option { return func(o *options) { o.store = store } }

// WithClient has the "outgoing" section set the policy of calls.
func WithClient(calls *client.Client) Option { return func(o *options) { o.calls = calls } }

// WithProxyClient is WithClient for calls that strangers choose. A dependency gets
// a breaker or a throttle only if its entry asks for one, because a single caller
// who draws errors would otherwise cut everybody off.
func WithProxyClient(calls *client.Client) Option {
	return func(o *options) { o.calls, o.proxying = calls, true }
}

// WithLevels has the "degradation" section set the policy of levels.
func WithLevels(levels *degrade.Levels) Option { return func(o *options) { o.levels = levels } }

// WithKey defines the key "func:NAME". value runs on the request's goroutine,
// with its context, and returns "" for a request that lacks the key.
func WithKey(name string, value func(context.Context, *headroom.Request) string) Option {
	return func(o *options) { o.keys[name] = value }
}

func (o *options) set(given []Option) error {
	o.keys = map[string]valueFunc{}
	for _, option := range given {
		if option == nil {
			return errors.New("an option is nil; leave it out")
		}
		option(o)
	}
	for name, value := range o.keys {
		if value == nil {
			return fmt.Errorf("WithKey(%q) has a nil function; pass one", name)
		}
	}
	return nil
}
