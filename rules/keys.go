package rules

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"

	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/quota"
	"github.com/headroom/headroom/rules/internal/pattern"
)

type valueFunc = func(context.Context, *admit.Request) string

// key is one part of what a rule counts by.
type key struct {
	quota.Key
	// wildcard is the name in path:NAME.
	wildcard string
	// normal, if not nil, gives every spelling of a value one form.
	normal func(string) string
}

func keyOf(k quota.Key) key { return key{Key: k} }

func keyFunc(name string, value valueFunc) key { return keyOf(quota.ByFunc(name, value)) }

// key reads a key such as "ip" or "header:X-App". hasWildcard is nil where there is no pattern.
// After a problem it returns a valid key all the same, so that one mistake gets one message.
func (c *compiler) key(text string, line int, hasWildcard func(string) bool) key {
	kind, name, named := strings.Cut(text, ":")
	kind, name = fold(kind), strings.TrimSpace(name)
	if k, ok := c.plainKey(kind); ok && !named {
		return k
	}
	switch {
	case strings.ContainsAny(name, " \t,"):
		c.fail(line, "%s is not one name; give several keys as a list, as in [ip, header:X-App]", quote(name))
	case kind == "header" && name != "", kind == "metadata" && name != "":
		return keyOf(quota.ByHeader(name))
	case kind == "query" && name != "":
		return keyOf(quota.ByQuery(name))
	case kind == "path" && name != "":
		if hasWildcard == nil || !hasWildcard(name) {
			c.fail(line, "the key %s needs the wildcard {%.40s} in every pattern of match; add it", quote(text), name)
		}
		return pathValueKey(name)
	case kind == "func" && name != "":
		return c.funcKey(name, line)
	}
	known := []string{"ip", "route", "method", "host", "path", "tenant", "caller"}
	for _, prefix := range []string{"header:", "metadata:", "query:", "path:", "func:"} {
		known = append(known, prefix+cmp.Or(name[:min(len(name), 40)], "NAME"))
	}
	c.fail(line, "%s is not a key; %s", quote(text), suggest(text, known))
	return keyOf(quota.ByRoute())
}

func (c *compiler) plainKey(kind string) (key, bool) {
	switch kind {
	case "ip":
		return keyOf(c.address), true
	case "route":
		return keyOf(quota.ByRoute()), true
	case "tenant":
		return keyOf(quota.ByTenant()), true
	case "caller":
		return c.caller, true
	case "method":
		return attributeKey(kind, admit.Method, strings.ToUpper), true
	case "host":
		return attributeKey(kind, admit.Host, pattern.HostName), true
	case "path":
		return attributeKey(kind, admit.Path, pattern.Clean), true
	}
	return key{}, false
}

// attributeKey gives every spelling of a value one count.
func attributeKey(name string, kind admit.AttributeKind, normal func(string) string) key {
	k := keyFunc(name, func(ctx context.Context, request *admit.Request) string {
		if request.Attributes == nil {
			return ""
		}
		return normal(request.Attributes.Attribute(ctx, kind, ""))
	})
	k.normal = normal
	return k
}

// spell returns a value from the file as the key gives it for a request.
func (k *key) spell(value string) string {
	if k.normal == nil {
		return value
	}
	return k.normal(value)
}

func (k *key) spellAll(values []string) []string {
	spelt := slices.Clone(values)
	for i := range spelt {
		spelt[i] = k.spell(spelt[i])
	}
	return spelt
}

func pathValueKey(wildcard string) key {
	k := keyFunc("path:"+wildcard, func(ctx context.Context, _ *admit.Request) string {
		if s, ok := ctx.(*scope); ok {
			return s.search.Value(s.hit, wildcard)
		}
		return ""
	})
	k.wildcard = wildcard
	return k
}

func (c *compiler) funcKey(name string, line int) key {
	var value valueFunc
	if c.provided != nil {
		if value = c.provided.keys[name]; value == nil {
			c.fail(line, "this program defines no key %s; add it with rules.WithKey, or use another key", quote("func:"+name))
		}
	}
	return keyFunc("func:"+name, func(ctx context.Context, request *admit.Request) string {
		// A scope is reused, and the user's function may keep its context.
		if s, ok := ctx.(*scope); ok {
			ctx = s.Context
		}
		return value(ctx, request)
	})
}

// identities reads what the keys "ip" and "caller" mean in this file.
func (c *compiler) identities() {
	var trusted []netip.Prefix
	for i, text := range c.TrustedProxies {
		if network, ok := c.network(text, c.at(&c.TrustedProxies[i])); ok {
			trusted = append(trusted, network)
		}
	}
	if header := c.ForwardedHeader; strings.EqualFold(header, "Forwarded") || strings.ContainsAny(header, " \t:,") {
		c.fail(c.at(&c.ForwardedHeader), "forwarded_header is %s; name one header that lists bare addresses, such as X-Real-IP", quote(header))
	}
	c.address = quota.ByAddressIn(cmp.Or(c.ForwardedHeader, "X-Forwarded-For"), trusted...)
	c.caller = keyOf(quota.ByTenant())
	if fold(c.Caller) == "ip" {
		c.fail(c.at(&c.Caller), "an address is no caller's name; use a header, or give a limit key: ip and except")
	} else if c.Caller != "" {
		c.caller = c.key(c.Caller, c.at(&c.Caller), nil)
	}
}

func (c *compiler) network(text string, line int) (netip.Prefix, bool) {
	if address, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(address, address.BitLen()), true
	}
	network, err := netip.ParsePrefix(text)
	if err != nil {
		c.fail(line, "%s is not an address; write one such as 192.0.2.7 or 10.0.0.0/8, and several as a list", quote(text))
	}
	return network, err == nil
}
