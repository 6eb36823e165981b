package rules

import (
	"bytes"
	"fmt"

	"go.yaml.in/yaml/v3"
)

// FormatVersion is the version of the file format that this release writes.
const FormatVersion = 1

// File is a rules file. Only Version is needed, and a field left at zero has its default.
type File struct {
	// Schema is the address of the JSON Schema, for editors. Headroom does not read it.
	Schema string `yaml:"$schema,omitempty"`
	// Version is the version of the file format: 1.
	Version int `yaml:"version"`
	// TrustedProxies are the addresses and CIDR ranges whose X-Forwarded-For is believed. Default: none.
	TrustedProxies Strings `yaml:"trusted_proxies,omitempty"`
	// ForwardedHeader is the header in which trusted proxies list addresses. Default: X-Forwarded-For.
	ForwardedHeader string `yaml:"forwarded_header,omitempty"`
	// Caller is the key that names a request's caller, such as header:X-Caller. Default: tenant.
	Caller string `yaml:"caller,omitempty"`
	// Gate bounds the adaptive gate.
	Gate Gate `yaml:"gate,omitempty"`
	// System sets ceilings on signals of the whole process.
	System System `yaml:"system,omitempty"`
	// Tenants says who a request is for, and how tenants share a cap under overload.
	Tenants Tenants `yaml:"tenants,omitempty"`
	// Routes describe requests. For each setting, the most specific entry that matches and sets it decides.
	Routes []Route `yaml:"routes,omitempty"`
	// Lists allow or deny requests. They run before the limits.
	Lists []List `yaml:"lists,omitempty"`
	// Limits are quotas. A request must pass every one that matches, in order.
	Limits []Limit `yaml:"limits,omitempty"`
	// Breakers cut off incoming routes that keep failing.
	Breakers []Breaker `yaml:"breakers,omitempty"`
	// Outgoing sets up the calls that this service makes.
	Outgoing []Outgoing `yaml:"outgoing,omitempty"`
	// Degradation turns features off as load rises.
	Degradation Degradation `yaml:"degradation,omitempty"`
}

// Gate bounds the adaptive gate. What it leaves out stays as the program set it.
type Gate struct {
	// Algorithm is the law that moves each cap. Default: bbr.
	Algorithm Law `yaml:"algorithm,omitempty"`
	// MinLimit is the lowest that a cap may go. Default: no minimum.
	MinLimit int `yaml:"min_limit,omitempty"`
	// MaxLimit is the highest that a cap may go. Default: no maximum.
	MaxLimit int `yaml:"max_limit,omitempty"`
	// LatencyTarget lowers a cap while the 99th percentile of latency is above it. Default: none.
	LatencyTarget Duration `yaml:"latency_target,omitempty"`
}

// System sets ceilings on signals of the whole process. What it leaves out stays as the program set it.
type System struct {
	// CPU is the ceiling on the share of CPU in use, such as 70%.
	CPU Percent `yaml:"cpu,omitempty"`
	// Memory is the ceiling on the share of memory in use, such as 90%.
	Memory Percent `yaml:"memory,omitempty"`
	// Load is the ceiling on the one-minute load average.
	Load float64 `yaml:"load,omitempty"`
	// Latency is the ceiling on mean latency.
	Latency Duration `yaml:"latency,omitempty"`
	// InFlight is the ceiling on requests in flight.
	InFlight int `yaml:"in_flight,omitempty"`
	// Rate is the ceiling on admitted requests, such as 1000/s.
	Rate Rate `yaml:"rate,omitempty"`
}

// Tenants says who a request is for, and how tenants share a cap under overload.
type Tenants struct {
	// Key names the tenant of a request to which the program gave none, such as header:X-Tenant.
	Key string `yaml:"key,omitempty"`
	// Weights are the shares of named tenants. Any other has 1.
	Weights map[string]float64 `yaml:"weights,omitempty"`
}

// Route describes the requests that match it.
type Route struct {
	// Match is one pattern or a list: a ServeMux-style pattern, a gRPC method,
	// a name given to Acquire, route:NAME for a name of any shape, or regex:EXPRESSION.
	Match Strings `yaml:"match"`
	// Priority decides who is refused first under overload. Default: as the program set it.
	Priority Priority `yaml:"priority,omitempty"`
	// Tenant is the key that names the tenant on these routes, in place of tenants.key.
	Tenant string `yaml:"tenant,omitempty"`
	// Cost is how many usual requests each one is worth. Default: as the program set it, or 1.
	Cost int `yaml:"cost,omitempty"`
	// Exempt requests skip limits, breakers, ceilings and the gate. Lists and features still apply.
	Exempt *bool `yaml:"exempt,omitempty"`
	// Feature names a feature under degradation. While it is off, these requests are refused.
	Feature string `yaml:"feature,omitempty"`
}

// List allows or denies requests by the value of one key.
type List struct {
	// Name appears in refusals and metrics.
	Name string `yaml:"name"`
	// Match is one pattern or a list. Default: every route.
	Match Strings `yaml:"match,omitempty"`
	// Key is what is looked up. With ip, the members are addresses and CIDR ranges. Default: ip.
	Key string `yaml:"key,omitempty"`
	// Allow admits only its members. The member "" stands for requests that lack the key.
	Allow Strings `yaml:"allow,omitempty"`
	// Deny refuses its members, even if they are allowed.
	Deny Strings `yaml:"deny,omitempty"`
	// Shadow counts what would be refused, and refuses nothing.
	Shadow bool `yaml:"shadow,omitempty"`
}

// Limit is a quota: a rate, or a number of requests in flight.
type Limit struct {
	// Name appears in refusals and metrics. A limit keeps its counts across reloads by its name.
	Name string `yaml:"name"`
	// Match is one pattern or a list. Default: every route.
	Match Strings `yaml:"match,omitempty"`
	// Callers are the callers that the limit covers, or the word other for each caller,
	// counted apart, that no limit on the same pattern names. Default: every request.
	Callers Strings `yaml:"callers,omitempty"`
	// Key gives each of its values a quota of its own: ip, route, method, host, path, tenant, caller,
	// header:NAME, metadata:NAME, query:NAME, path:WILDCARD, func:NAME, or a list of these. Default: one count for all.
	Key Strings `yaml:"key,omitempty"`
	// IfMissing says what becomes of requests that lack the key. Default: count.
	IfMissing IfMissing `yaml:"if_missing,omitempty"`
	// Counts are the patterns of other routes, whose requests use up the quota in place of
	// those that match. They are never refused by it; those that match are, while it is used up.
	Counts Strings `yaml:"counts,omitempty"`
	// Rate is a count for each period, such as 50/s, 1000/m or 5/10s. 0/s refuses everything.
	Rate Rate `yaml:"rate,omitempty"`
	// Concurrency is the most requests in flight, in place of a rate. 0 refuses everything.
	Concurrency *int `yaml:"concurrency,omitempty"`
	// Algorithm is how a rate is counted. Default: token_bucket.
	Algorithm Algorithm `yaml:"algorithm,omitempty"`
	// Burst is the capacity of a token bucket. Default: the rate's count.
	Burst int64 `yaml:"burst,omitempty"`
	// MaxWait is how long a request may be delayed in place of being refused. Default: 500ms for pacing, otherwise 0.
	MaxWait *Duration `yaml:"max_wait,omitempty"`
	// WarmUp is how long warm_up takes to reach the rate. Default: 10s.
	WarmUp Duration `yaml:"warm_up,omitempty"`
	// ColdFactor is how many times slower than the rate warm_up starts. Default: 3.
	ColdFactor float64 `yaml:"cold_factor,omitempty"`
	// Except gives some values of the key a quota of their own: 10/s, 10/s burst 20, a concurrency, or unlimited.
	Except map[string]Exception `yaml:"except,omitempty"`
	// MaxKeys is the most values of the key that are tracked at once. Default: 250000.
	MaxKeys int `yaml:"max_keys,omitempty"`
	// Shadow counts what would be refused, and refuses nothing.
	Shadow bool `yaml:"shadow,omitempty"`
	// Shared makes the rate one quota for all instances, counted in Redis.
	Shared bool `yaml:"shared,omitempty"`
	// Mode is how a shared limit is counted. Default: chosen from the rate.
	Mode SharedMode `yaml:"mode,omitempty"`
	// OnFailure is what a shared limit does while Redis is down. Default: local.
	OnFailure OnFailure `yaml:"on_failure,omitempty"`
}

// Breaker cuts off incoming routes that keep failing.
type Breaker struct {
	// Name appears in refusals and metrics. A breaker keeps its state across reloads by its name.
	Name string `yaml:"name"`
	// Match is one pattern or a list. Default: every route.
	Match Strings `yaml:"match,omitempty"`
	Trip  `yaml:",inline"`
	// Shadow counts what would be refused, and refuses nothing.
	Shadow bool `yaml:"shadow,omitempty"`
}

// Trip says when a breaker opens and how it closes again. It takes one threshold.
type Trip struct {
	// Scope says which calls share a breaker. Default: service for incoming routes, instance for outgoing calls.
	Scope Scope `yaml:"scope,omitempty"`
	// ErrorRatio is the share of failed calls that opens it. Default: 50%, if no threshold is set.
	ErrorRatio Percent `yaml:"error_ratio,omitempty"`
	// ErrorCount is the number of failed calls that opens it.
	ErrorCount int `yaml:"error_count,omitempty"`
	// SlowRatio is the share of slow calls that opens it. It needs slow_above. Default: 50%, if that is set.
	SlowRatio Percent `yaml:"slow_ratio,omitempty"`
	// SlowAbove is the latency above which a call is slow.
	SlowAbove Duration `yaml:"slow_above,omitempty"`
	// Above opens it only past the threshold, not on reaching it.
	Above bool `yaml:"above,omitempty"`
	// Window is the time over which calls are counted. Default: 10s.
	Window Duration `yaml:"window,omitempty"`
	// Buckets is the number of steps in which the window moves on. Default: 10.
	Buckets int `yaml:"buckets,omitempty"`
	// WindowCalls counts the last so many calls, in place of a window of time.
	WindowCalls int `yaml:"window_calls,omitempty"`
	// MinCalls is the fewest calls in the window that can open it. Default: 20, or 1 for error_count.
	MinCalls int `yaml:"min_calls,omitempty"`
	// Outage also opens it once every call has failed for this long. Default: 1s if no threshold or min_calls is set.
	Outage Duration `yaml:"outage,omitempty"`
	// OpenFor is how long it refuses before it tries again. Default: 10s.
	OpenFor Duration `yaml:"open_for,omitempty"`
	// Probes is the number of trial calls that decide whether it closes. Default: 3.
	Probes int `yaml:"probes,omitempty"`
	// ProbeSuccesses is how many of them must succeed. Default: more than half.
	ProbeSuccesses int `yaml:"probe_successes,omitempty"`
}

// Outgoing sets up the calls to one dependency.
type Outgoing struct {
	// Dependency is a URL's host as written, or a gRPC target without its scheme. "*" stands for every one without an entry.
	Dependency string `yaml:"dependency"`
	// Attempts is how often, 1 to 10, a call that is safe to repeat may be sent in all. Default: as the program set it, or 1.
	Attempts int `yaml:"attempts,omitempty"`
	// RetryBudget is the retries that each success pays for. Default: 10%.
	RetryBudget Percent `yaml:"retry_budget,omitempty"`
	// Throttle holds calls back while the dependency refuses most of them. Default: true, and false in the proxy.
	Throttle *bool `yaml:"throttle,omitempty"`
	// Breaker gives the dependency the default breaker. Default: true, and false in the proxy.
	Breaker *bool `yaml:"breaker,omitempty"`
	// Breakers replace the default breaker. All must let a call pass.
	Breakers []Trip `yaml:"breakers,omitempty"`
	// Gate bounds the adaptive cap on calls in flight.
	Gate Gate `yaml:"gate,omitempty"`
	// Limits are quotas on the calls. Their patterns and keys see the outgoing request.
	Limits []Limit `yaml:"limits,omitempty"`
}

// Degradation turns features off as load rises.
type Degradation struct {
	// Levels are the saturations above which levels 1, 2 and 3 begin. Default: [80%, 90%, 150%].
	Levels []Percent `yaml:"levels,omitempty,flow"`
	// Hold is how long load must stay lower before the level steps down. Default: 30s.
	Hold Duration `yaml:"hold,omitempty"`
	// Pin fixes the level, 0 to 3, whatever the load.
	Pin *int `yaml:"pin,omitempty"`
	// Features are what the levels and switches turn off.
	Features []Feature `yaml:"features,omitempty"`
}

// Feature is something that a level or an operator can turn off.
type Feature struct {
	// Name is what code and routes call it.
	Name string `yaml:"name"`
	// OffAt is the level, 1 to 3, that turns it off. Default: as the program set it, or none.
	OffAt int `yaml:"off_at,omitempty"`
	// Switch overrides the level. Default: auto.
	Switch Switch `yaml:"switch,omitempty"`
}

// YAML prints the file, leaving out what is at its default. Parse reads it back.
func (f *File) YAML() ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := encoder.Encode(f)
	if err == nil {
		err = encoder.Close()
	}
	if err != nil {
		return nil, fmt.Errorf("rules: %w", err)
	}
	return text.Bytes(), nil
}
