package headroomhttp

import (
	"net/http"

	"github.com/headroom/headroom/client"
)

// TransportOption changes a default of Transport. A nil function keeps the default.
type TransportOption func(*clientConfig)

type clientConfig struct {
	dependency, route, tenant func(*http.Request) string
	repeatable                func(*http.Request) bool
	classify                  func(*http.Response, error) client.Result
}

// WithDependency names the service that a request calls. Hosts with one name
// share its quotas, and each keeps its own breaker. Default, and for "": the URL's host.
func WithDependency(name func(*http.Request) string) TransportOption {
	return func(c *clientConfig) { c.dependency = name }
}

// WithCallRoute names a request's route. Default, and for "": its method and
// its path with ids taken out, as in "GET /users/{id}".
func WithCallRoute(route func(*http.Request) string) TransportOption {
	return func(c *clientConfig) { c.route = route }
}

// WithCallTenant names who a request is for, so that one tenant's refusals hold
// back no other's calls and tenants share a cap fairly. Default: none.
func WithCallTenant(tenant func(*http.Request) string) TransportOption {
	return func(c *clientConfig) { c.tenant = tenant }
}

// WithRepeatable says which requests are safe to send twice. Default: GET, HEAD,
// OPTIONS, TRACE, PUT, DELETE and any with an Idempotency-Key header. One whose
// body cannot be read again (see http.Request.GetBody) never is.
func WithRepeatable(repeatable func(*http.Request) bool) TransportOption {
	return func(c *clientConfig) { c.repeatable = repeatable }
}

// WithResult replaces DefaultResult as the reading of each attempt.
func WithResult(classify func(*http.Response, error) client.Result) TransportOption {
	return func(c *clientConfig) { c.classify = classify }
}
