package quota

import (
	"context"
	"errors"
	"net/netip"
	"net/textproto"
	"slices"
	"strings"

	"github.com/headroom/headroom/admit"
)

// subscriberBits is the part of an IPv6 address that its user cannot choose.
const subscriberBits = 64

// ByAddress keys on the client's IP address; for IPv6, on its /64. If the peer
// is a trusted proxy, the client is the last address in X-Forwarded-For that is
// not itself trusted. With none trusted, the header is ignored.
func ByAddress(trustedProxies ...netip.Prefix) Key {
	return ByAddressIn("X-Forwarded-For", trustedProxies...)
}

// ByAddressIn is ByAddress for proxies that list addresses in another header, such as X-Real-IP.
func ByAddressIn(header string, trustedProxies ...netip.Prefix) Key {
	if slices.ContainsFunc(trustedProxies, func(p netip.Prefix) bool { return !p.IsValid() }) {
		return Key{err: errors.New("a trusted proxy is not a valid prefix; give one such as 10.0.0.0/8")}
	}
	source := &addressSource{textproto.CanonicalMIMEHeaderKey(header), newNetworks(trustedProxies)}
	return Key{parts: []keyPart{{name: "ip", address: source}}}
}

type addressSource struct {
	header  string
	trusted networks
}

// client returns the zero Addr if the peer has no IP address.
func (s *addressSource) client(ctx context.Context, request *admit.Request) netip.Addr {
	client := parseAddress(attribute(ctx, request, admit.Peer, ""))
	if !s.trusted.contain(client) {
		return client
	}
	// Each proxy appends its own peer, so only the right-hand end can be believed.
	for hops := attribute(ctx, request, admit.Header, s.header); hops != ""; {
		comma := strings.LastIndexAny(hops, ",\n")
		text := strings.TrimSpace(hops[comma+1:])
		if hops = hops[:max(comma, 0)]; text == "" {
			continue
		}
		hop := parseAddress(text)
		if !hop.IsValid() {
			break
		}
		if client = hop; !s.trusted.contain(hop) {
			break
		}
	}
	return client
}

// parseAddress drops a port, brackets and a zone, and returns the zero Addr for anything else.
func parseAddress(text string) netip.Addr {
	if inner, bracketed := strings.CutPrefix(text, "["); bracketed {
		text, _, _ = strings.Cut(inner, "]")
	} else if host, port, _ := strings.Cut(text, ":"); !strings.Contains(port, ":") {
		text = host
	}
	if text, _, _ = strings.Cut(text, "%"); text == "" {
		return netip.Addr{}
	}
	address, _ := netip.ParseAddr(text)
	return address.Unmap()
}

func appendAddressKey(text []byte, address netip.Addr) []byte {
	if address.Is6() {
		return netip.PrefixFrom(address, subscriberBits).Masked().AppendTo(text)
	}
	return address.AppendTo(text)
}

// addressKey returns the key of an address, or of an IPv6 /64, as a person wrote it.
func addressKey(written string) (key string, ok bool) {
	network, ok := parseNetwork(written)
	ok = ok && (network.IsSingleIP() || network.Bits() == subscriberBits)
	return string(appendAddressKey(nil, network.Addr())), ok
}

func parseNetwork(text string) (netip.Prefix, bool) {
	text = strings.TrimSpace(text)
	if strings.Contains(text, "/") {
		network, err := netip.ParsePrefix(text)
		return unmapped(network), err == nil
	}
	address := parseAddress(text)
	return netip.PrefixFrom(address, address.BitLen()), address.IsValid()
}

func unmapped(network netip.Prefix) netip.Prefix {
	const mappedBits = 128 - 32
	if network.Addr().Is4In6() && network.Bits() >= mappedBits {
		network = netip.PrefixFrom(network.Addr().Unmap(), network.Bits()-mappedBits)
	}
	return network.Masked()
}

// networks is a set of prefixes: sorted, and with none inside another.
type networks []netip.Prefix

func newNetworks(prefixes []netip.Prefix) networks {
	sorted := make([]netip.Prefix, len(prefixes))
	for i, prefix := range prefixes {
		sorted[i] = unmapped(prefix)
	}
	slices.SortFunc(sorted, netip.Prefix.Compare)
	var set networks
	for _, prefix := range sorted {
		if len(set) == 0 || !set[len(set)-1].Overlaps(prefix) {
			set = append(set, prefix)
		}
	}
	return set
}

func (n networks) contain(address netip.Addr) bool {
	after, found := slices.BinarySearchFunc(n, address, func(p netip.Prefix, a netip.Addr) int { return p.Addr().Compare(a) })
	return found || after > 0 && n[after-1].Contains(address)
}
