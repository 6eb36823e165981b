package quota

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/textproto"
	"slices"
	"strings"
	"unsafe"

	"github.com/headroom/headroom/admit"
)

// Key picks the value that a request is counted under. The zero Key gives ""
// for every request. Requests that lack the value also get "" and share one
// count, so leaving a header out escapes no limit.
type Key struct {
	parts []keyPart
	// secret says that the values look like credentials, and are shown only in part.
	secret bool
	err    error
}

// keyPart has either value or address.
type keyPart struct {
	name    string
	value   func(context.Context, *admit.Request) string
	address *addressSource
}

// ByFunc keys on a value of your own, such as a user's id. The name describes it to people.
func ByFunc(name string, value func(context.Context, *admit.Request) string) Key {
	if value == nil {
		return Key{err: errors.New("ByFunc has a nil function; pass one")}
	}
	return Key{parts: []keyPart{{name: name, value: value}}}
}

// ByRoute keys on Request.Route.
func ByRoute() Key {
	return ByFunc("route", func(_ context.Context, request *admit.Request) string { return request.Route })
}

// ByTenant keys on Request.Tenant: the caller, as the server has identified it.
func ByTenant() Key {
	return ByFunc("tenant", func(_ context.Context, request *admit.Request) string { return request.Tenant })
}

// ByHeader keys on an HTTP header or a gRPC metadata value. Of a repeated one it
// takes the first, as handlers do, so that adding another escapes nothing.
func ByHeader(name string) Key {
	return byAttribute("header", admit.Header, textproto.CanonicalMIMEHeaderKey(name))
}

// ByQuery keys on the first value of a query parameter.
func ByQuery(name string) Key { return byAttribute("query", admit.Query, name) }

func byAttribute(label string, kind admit.AttributeKind, name string) Key {
	if name == "" {
		return Key{err: fmt.Errorf("a %s key has no name; give one", label)}
	}
	key := ByFunc(label+":"+name, func(ctx context.Context, request *admit.Request) string {
		value := attribute(ctx, request, kind, name)
		if kind == admit.Header {
			value, _, _ = strings.Cut(value, "\n")
		}
		return value
	})
	key.secret = slices.ContainsFunc([]string{"auth", "cookie", "key", "password", "secret", "session", "token"},
		func(word string) bool { return strings.Contains(strings.ToLower(name), word) })
	return key
}

func attribute(ctx context.Context, request *admit.Request, kind admit.AttributeKind, name string) string {
	if request.Attributes == nil {
		return ""
	}
	return request.Attributes.Attribute(ctx, kind, name)
}

// Join keys on several values at once. Its own value is theirs with "|"
// between, and with a backslash before each "|" or backslash within them.
func Join(keys ...Key) Key {
	var joined Key
	for _, key := range keys {
		joined.parts = append(joined.parts, key.parts...)
		joined.secret, joined.err = joined.secret || key.secret, cmp.Or(joined.err, key.err)
	}
	return joined
}

// String describes the key, as in "ip and header:X-App".
func (k Key) String() string {
	names := make([]string, len(k.parts))
	for i, part := range k.parts {
		names[i] = part.name
	}
	return strings.Join(names, " and ")
}

func (k Key) forEach() string {
	if len(k.parts) == 0 {
		return ""
	}
	return " for each " + k.String()
}

// Of returns the key's value for a request.
func (k Key) Of(ctx context.Context, request *admit.Request) string {
	if k.plain() {
		return k.parts[0].value(ctx, request)
	}
	return k.borrow(ctx, request, new(scratch))
}

// plain reports whether the key's value is one that the request already holds.
func (k *Key) plain() bool { return len(k.parts) == 1 && k.parts[0].value != nil }

// scratch is room to build a key's value without allocating. A longer value moves to the heap.
type scratch [256]byte

func newScratch() any { return new(scratch) }

// borrow is Of, but its result is valid only until buffer is used again.
func (k *Key) borrow(ctx context.Context, request *admit.Request, buffer *scratch) string {
	if k.plain() {
		return k.parts[0].value(ctx, request)
	}
	text := buffer[:0]
	for i := range k.parts {
		if i > 0 {
			text = append(text, '|')
		}
		if part := &k.parts[i]; part.address != nil {
			text = appendAddressKey(text, part.address.client(ctx, request))
		} else {
			text = appendEscaped(text, part.value(ctx, request))
		}
	}
	return borrowed(text)
}

// borrowed views text as a string, for as long as text is left alone.
func borrowed(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }

func appendEscaped(text []byte, value string) []byte {
	for i := range len(value) {
		if value[i] == '|' || value[i] == '\\' {
			text = append(text, '\\')
		}
		text = append(text, value[i])
	}
	return text
}

// address returns the key's source of addresses, if the key is just an address.
func (k *Key) address() *addressSource {
	if len(k.parts) != 1 {
		return nil
	}
	return k.parts[0].address
}

// canonicalKeys copies exceptions, with their keys spelt as k spells them.
func canonicalKeys[V any](k Key, exceptions map[string]V) (map[string]V, error) {
	canonical := make(map[string]V, len(exceptions))
	for written, value := range exceptions {
		key := written
		if k.address() != nil {
			var ok bool
			if key, ok = addressKey(written); !ok {
				return nil, fmt.Errorf("Except has %q; write one address, or one IPv6 /64", written)
			}
		}
		if _, repeated := canonical[key]; repeated {
			return nil, fmt.Errorf("Except has %s twice, in different spellings; keep one", key)
		}
		canonical[key] = value
	}
	return canonical, k.err
}
