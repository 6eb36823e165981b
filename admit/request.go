// Package admit holds the words that every part of Headroom shares: what is
// asked for (Request), who may object (Check), how a request is turned away
// (Refusal), how work ends (Outcome) and what can be seen of it (Snapshot,
// Event). Package headroom aliases the ones that most programs need.
package admit

import "context"

// Request describes one piece of work. The zero value is valid.
type Request struct {
	// Route names the kind of work, such as "GET /orders/{id}". It must not
	// hold ids: latency is learnt for each route.
	Route string
	// Tenant names who the work is for. Under overload, tenants share a cap fairly.
	Tenant string
	// Attributes gives rules the values they key on. It may be nil.
	Attributes Attributes
	// Cost is how many usual requests this one is worth, to quotas and to its
	// tenant's share. It still takes one slot of an adaptive cap. 0 means 1.
	Cost int32
	// Weight is the tenant's share relative to other tenants. 0 means 1.
	Weight float32
	// Priority decides who is refused first.
	Priority Priority
}

// Units returns the request's cost, which is at least 1.
func (r *Request) Units() int64 { return int64(max(r.Cost, 1)) }

// Priority orders requests under overload: lower ones are refused first.
type Priority int8

// The priorities, lowest first.
const (
	Sheddable Priority = iota - 1
	Normal
	Critical
)

// Clamp maps any value to the nearest of the three priorities.
func (p Priority) Clamp() Priority { return min(max(p, Sheddable), Critical) }

func (p Priority) String() string {
	return [...]string{"sheddable", "normal", "critical"}[p.Clamp()-Sheddable]
}

// Attributes looks up the parts of a request that rules match and key on.
// Adapters implement it for their transport.
type Attributes interface {
	// Attribute returns the value, or "" if the request has none. The values
	// of a repeated header are joined with "\n", which none of them can hold. ctx is the request's context.
	Attribute(ctx context.Context, kind AttributeKind, name string) string
}

// AttributeKind says which part of a request an attribute comes from.
type AttributeKind uint8

// The kinds of attribute. The first four take no name.
const (
	// Peer is the address of the connection's other end, with or without a port.
	Peer AttributeKind = iota
	// Method is the HTTP method.
	Method
	// Host is the HTTP host or gRPC authority.
	Host
	// Path is the URL's path as the client escaped it, or the full gRPC method.
	Path
	// Header is an HTTP header or a gRPC metadata value.
	Header
	// Query is the first value of a query parameter.
	Query
)
