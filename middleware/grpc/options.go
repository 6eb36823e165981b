package headroomgrpc

import (
	"context"

	"github.com/headroom/headroom"
)

// Option changes a default of the server interceptors. A nil function keeps the default.
type Option func(*serverConfig)

type serverConfig struct {
	route, tenant func(ctx context.Context, fullMethod string) string
	priority      func(ctx context.Context, fullMethod string) headroom.Priority
	exempt        func(ctx context.Context, fullMethod string) bool
}

// WithRoute names each call's route.
func WithRoute(route func(ctx context.Context, fullMethod string) string) Option {
	return func(c *serverConfig) { c.route = route }
}

// WithTenant names who each call is for.
func WithTenant(tenant func(ctx context.Context, fullMethod string) string) Option {
	return func(c *serverConfig) { c.tenant = tenant }
}

// WithPriority gives each call its priority.
func WithPriority(priority func(ctx context.Context, fullMethod string) headroom.Priority) Option {
	return func(c *serverConfig) { c.priority = priority }
}

// WithExempt picks the calls that bypass the guard.
func WithExempt(exempt func(ctx context.Context, fullMethod string) bool) Option {
	return func(c *serverConfig) { c.exempt = exempt }
}
