package proxy

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/headroom/headroom/internal/wire"
)

const (
	connectTimeout = 10 * time.Second
	// idleConnections is enough that a burst does not end in closing connections and opening them again.
	idleConnections = 4096
)

// Upstream is the service behind a proxy.
type Upstream struct {
	scheme, host string
	// onlyHTTP2 says that the service speaks HTTP/2 without TLS, and perhaps no HTTP/1.1.
	onlyHTTP2 bool
}

// ParseUpstream reads a URL such as http://localhost:8080. With the scheme
// http, gRPC goes over HTTP/2 and the rest over HTTP/1.1; h2c sends all over
// HTTP/2; https negotiates.
func ParseUpstream(text string) (Upstream, error) {
	const example = "write it as http://localhost:8080, or with https or h2c"
	address, err := url.Parse(strings.TrimSpace(text))
	switch {
	case err != nil || address.Hostname() == "":
		return Upstream{}, errors.New("the upstream is not a URL with a scheme and a host; " + example)
	case address.Scheme != "http" && address.Scheme != "https" && address.Scheme != "h2c":
		return Upstream{}, fmt.Errorf("the upstream has the scheme %q; %s", address.Scheme, example)
	case address.User != nil || address.RawQuery != "" || address.Path != "" && address.Path != "/":
		// Under a prefix, "/../prefix/a" would reach the handler of "/a" and escape its rules.
		return Upstream{}, errors.New("the upstream has a path, query or user, but requests are forwarded unchanged; leave only the scheme, host and port")
	case address.Scheme == "h2c":
		return Upstream{scheme: "http", host: address.Host, onlyHTTP2: true}, nil
	default:
		return Upstream{scheme: address.Scheme, host: address.Host}, nil
	}
}

// transports sends each request over the protocol that it needs.
type transports struct{ usual, grpc, upgrade *http.Transport }

func newTransports(upstream Upstream, timeout time.Duration) *transports {
	var http1, http2, either http.Protocols
	http1.SetHTTP1(true)
	http2.SetHTTP2(true)
	http2.SetUnencryptedHTTP2(true)
	either.SetHTTP1(true)
	either.SetHTTP2(true)
	usual := either
	if upstream.onlyHTTP2 {
		usual = http2
	}
	return &transports{usual: newTransport(usual, timeout), grpc: newTransport(http2, 0), upgrade: newTransport(http1, timeout)}
}

func newTransport(protocols http.Protocols, timeout time.Duration) *http.Transport {
	return &http.Transport{
		Protocols:             &protocols,
		DialContext:           (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout:   connectTimeout,
		ResponseHeaderTimeout: timeout,
		ExpectContinueTimeout: time.Second,
		IdleConnTimeout:       90 * time.Second,
		MaxIdleConnsPerHost:   idleConnections,
		DisableCompression:    true, // what is compressed is between the client and the upstream
	}
}

func (t *transports) RoundTrip(r *http.Request) (*http.Response, error) {
	switch {
	case r.Header["Upgrade"] != nil:
		return t.upgrade.RoundTrip(r)
	case wire.IsGRPC(r) && !strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc-web"):
		return t.grpc.RoundTrip(r)
	default:
		return t.usual.RoundTrip(r)
	}
}

func (t *transports) closeIdle() {
	for _, transport := range []*http.Transport{t.usual, t.grpc, t.upgrade} {
		transport.CloseIdleConnections()
	}
}
