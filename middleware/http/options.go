package headroomhttp

import (
	"net/http"

	"github.com/headroom/headroom"
)

// Option changes a default of Middleware. A nil function keeps the default.
type Option func(*serverConfig)

type serverConfig struct {
	route, tenant func(*http.Request) string
	priority      func(*http.Request) headroom.Priority
	exempt        func(*http.Request) bool
}

// WithRoute names each request's route.
func WithRoute(route func(*http.Request) string) Option {
	return func(c *serverConfig) { c.route = route }
}

// WithTenant names who each request is for.
func WithTenant(tenant func(*http.Request) string) Option {
	return func(c *serverConfig) { c.tenant = tenant }
}

// WithPriority gives each request its priority.
func WithPriority(priority func(*http.Request) headroom.Priority) Option {
	return func(c *serverConfig) { c.priority = priority }
}

// WithExempt picks the requests that bypass the guard.
func WithExempt(exempt func(*http.Request) bool) Option {
	return func(c *serverConfig) { c.exempt = exempt }
}
