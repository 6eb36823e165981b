package quota

import (
	"context"
	"fmt"
	"net/netip"
	"sync"

	"github.com/headroom/headroom/admit"
)

// Condition chooses the requests that a rule covers.
type Condition func(context.Context, *admit.Request) bool

// In holds for requests whose key is one of values: a rule for named callers or
// routes. For an address key, values are addresses or networks such as
// 10.0.0.0/8, and any other text matches nothing.
func (k Key) In(values ...string) Condition {
	members, _ := newSet(k, values)
	scratches := sync.Pool{New: newScratch}
	return func(ctx context.Context, request *admit.Request) bool {
		buffer, _ := scratches.Get().(*scratch)
		defer scratches.Put(buffer)
		return members.has(k.identify(ctx, request, buffer))
	}
}

// NotIn is the opposite of In: a rule for the other callers, whom no rule
// names. NotIn("") leaves out the requests that lack the key.
func (k Key) NotIn(values ...string) Condition {
	in := k.In(values...)
	return func(ctx context.Context, request *admit.Request) bool { return !in(ctx, request) }
}

// identity is a key's value and, for an address key, the whole address.
type identity struct {
	key     string
	address netip.Addr
}

func (k *Key) identify(ctx context.Context, request *admit.Request, buffer *scratch) identity {
	source := k.address()
	if source == nil {
		return identity{key: k.borrow(ctx, request, buffer)}
	}
	address := source.client(ctx, request)
	return identity{borrowed(appendAddressKey(buffer[:0], address)), address}
}

// set is some values of a key.
type set struct {
	values   map[string]bool
	networks networks
}

// newSet returns the set of the valid values, and an error if there are others.
func newSet(k Key, values []string) (s set, err error) {
	s.values = map[string]bool{}
	var prefixes []netip.Prefix
	for _, value := range values {
		if k.address() == nil || value == "" {
			s.values[value] = true
		} else if prefix, ok := parseNetwork(value); ok {
			prefixes = append(prefixes, prefix)
		} else {
			err = fmt.Errorf("%q is not an address; write one such as 192.0.2.7 or 10.0.0.0/8", value)
		}
	}
	s.networks = newNetworks(prefixes)
	return s, err
}

func (s *set) has(id identity) bool { return s.values[id.key] || s.networks.contain(id.address) }
