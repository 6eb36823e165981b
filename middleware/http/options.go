package headroomhttp

import (
	"net/http"

	"github.com/headroom/headroom"
)

// Option changes a default of Middleware. A nil function keeps the default.
// The functions run on the request's goroutine and must be quick.
type Option func(*serverConfig)

type serverConfig struct {
	route, tenant    func(*http.Request) string
	priority         func(*http.Request) headroom.Priority
	cost             func(*http.Request) int
	weight           func(*http.Request) float64
	exempt           func(*http.Request) bool
	outcome          func(*http.Request, int) headroom.Outcome
	refuse           func(http.ResponseWriter, *http.Request, *headroom.Refusal)
	guardProbes      bool
	rateLimitHeaders bool
}

// WithRoute names each request's route. Names must hold no ids. Where route
// returns "", the default applies: the ServeMux's pattern, or else a name
// derived from the path.
func WithRoute(route func(*http.Request) string) Option {
	return func(c *serverConfig) { c.route = route }
}

// WithTenant says who each request is for. Under overload, tenants share a cap
// fairly. Default: no tenant.
func WithTenant(tenant func(*http.Request) string) Option {
	return func(c *serverConfig) { c.tenant = tenant }
}

// WithWeight gives the share of the request's tenant, relative to other tenants. Default: 1.
func WithWeight(weight func(*http.Request) float64) Option {
	return func(c *serverConfig) { c.weight = weight }
}

// WithPriority gives each request its priority. Default: headroom.Normal.
func WithPriority(priority func(*http.Request) headroom.Priority) Option {
	return func(c *serverConfig) { c.priority = priority }
}

// WithCost says how many usual requests each one is worth, to quotas and to
// fairness between tenants. Default, and the least: 1.
func WithCost(cost func(*http.Request) int) Option {
	return func(c *serverConfig) { c.cost = cost }
}

// WithExempt picks requests that bypass the guard, rules and counts included.
// Health probes stay exempt too, unless WithGuardedProbes is given.
func WithExempt(exempt func(*http.Request) bool) Option {
	return func(c *serverConfig) { c.exempt = exempt }
}

// WithGuardedProbes treats health probes such as GET /healthz like any other request.
func WithGuardedProbes() Option { return func(c *serverConfig) { c.guardProbes = true } }

// WithOutcome replaces DefaultOutcome as the mapping from a reply's status to
// what it says about load. For a gRPC call that is carried over net/http, status
// is the HTTP equivalent of the call's code.
func WithOutcome(outcome func(r *http.Request, status int) headroom.Outcome) Option {
	return func(c *serverConfig) { c.outcome = outcome }
}

// WithRefusal replaces WriteRefusal as the reply to a refused request. Under
// overload it runs more often than any handler, so it must be cheap.
func WithRefusal(refuse func(http.ResponseWriter, *http.Request, *headroom.Refusal)) Option {
	return func(c *serverConfig) { c.refuse = refuse }
}

// WithRateLimitHeaders adds RateLimit and RateLimit-Policy headers, as in revision 11
// of draft-ietf-httpapi-ratelimit-headers, to the replies that a rate quota applied to.
func WithRateLimitHeaders() Option { return func(c *serverConfig) { c.rateLimitHeaders = true } }
