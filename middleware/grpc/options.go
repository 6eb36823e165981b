package headroomgrpc

import (
	"context"

	"github.com/headroom/headroom"
)

// Option changes a default of the server interceptors. A nil function keeps the
// default. The functions run once for each call or stream and must be quick.
type Option func(*serverConfig)

type serverConfig struct {
	route, tenant      func(context.Context, string) string
	priority           func(context.Context, string) headroom.Priority
	cost               func(context.Context, string) int
	weight             func(context.Context, string) float64
	exempt, detachable func(context.Context, string) bool
	outcome            func(context.Context, string, error) headroom.Outcome
	refuse             func(context.Context, string, *headroom.Refusal) error
	guardProbes        bool
	earlyRefusal       bool
}

// WithRoute names each call's route. Names must hold no ids. Where route
// returns "", the default applies: the full method.
func WithRoute(route func(ctx context.Context, fullMethod string) string) Option {
	return func(c *serverConfig) { c.route = route }
}

// WithTenant says who each call is for. Under overload, tenants share a cap
// fairly. Default: no tenant.
func WithTenant(tenant func(ctx context.Context, fullMethod string) string) Option {
	return func(c *serverConfig) { c.tenant = tenant }
}

// WithWeight gives the share of the call's tenant, relative to other tenants. Default: 1.
func WithWeight(weight func(ctx context.Context, fullMethod string) float64) Option {
	return func(c *serverConfig) { c.weight = weight }
}

// WithPriority gives each call its priority. A stream's messages rank one below
// it. Default: headroom.Normal.
func WithPriority(priority func(ctx context.Context, fullMethod string) headroom.Priority) Option {
	return func(c *serverConfig) { c.priority = priority }
}

// WithCost says how many usual calls each one is worth, to quotas and to
// fairness between tenants. Default, and the least: 1.
func WithCost(cost func(ctx context.Context, fullMethod string) int) Option {
	return func(c *serverConfig) { c.cost = cost }
}

// WithExempt picks calls that bypass the guard, rules and counts included.
// Health and reflection stay exempt too, unless WithGuardedProbes is given.
func WithExempt(exempt func(ctx context.Context, fullMethod string) bool) Option {
	return func(c *serverConfig) { c.exempt = exempt }
}

// WithGuardedProbes treats health and reflection like any other service.
func WithGuardedProbes() Option { return func(c *serverConfig) { c.guardProbes = true } }

// WithDetachable picks the unary calls whose handlers may call Detach. Each of
// them costs one allocation. Stream handlers always may. Default: none.
func WithDetachable(detachable func(ctx context.Context, fullMethod string) bool) Option {
	return func(c *serverConfig) { c.detachable = detachable }
}

// WithOutcome maps a handler's error, or nil, to what it says about load.
// headroom.Overloaded and headroom.Ignore still win. By default nil is a latency
// sample, a call that timed out or was cancelled is evidence of overload if it
// ran for long, the server's own errors (Unknown, Internal, Unavailable, DataLoss)
// go to the guard's classifier, and other codes are ignored.
func WithOutcome(outcome func(ctx context.Context, fullMethod string, err error) headroom.Outcome) Option {
	return func(c *serverConfig) { c.outcome = outcome }
}

// WithRefusal replaces the error, and the pushback trailer, that a refused call
// gets. If refuse returns nil, the default applies. Under overload it runs more
// often than any handler, so it must be cheap.
func WithRefusal(refuse func(ctx context.Context, fullMethod string, refusal *headroom.Refusal) error) Option {
	return func(c *serverConfig) { c.refuse = refuse }
}

// WithEarlyRefusal makes ServerOptions refuse calls before their messages are
// read, while their cap is full and overloaded. It takes the server's only tap,
// and its refusals carry RetryInfo but no pushback trailer.
//
// The functions of the other options then also run at the tap: before any
// interceptor, authentication included, and with the connection locked.
func WithEarlyRefusal() Option { return func(c *serverConfig) { c.earlyRefusal = true } }
