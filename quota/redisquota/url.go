package redisquota

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"strings"
)

// location is a parsed URL.
type location struct {
	// plain is the URL as go-redis reads it: scheme redis or rediss, and the first host.
	plain url.URL
	// topology is "", "sentinel" or "cluster".
	topology string
	hosts    []string
}

const urlForms = "redis://HOST:PORT, redis+sentinel://HOST:PORT,HOST:PORT/MASTER or redis+cluster://HOST:PORT,HOST:PORT"

// parseURL never quotes the text: if it is malformed, any part may be a password.
func parseURL(text string) (*location, error) {
	scheme, rest, _ := strings.Cut(strings.TrimSpace(text), "://")
	scheme, topology, _ := strings.Cut(strings.ToLower(scheme), "+")
	if rest == "" || scheme != "redis" && scheme != "rediss" || topology != "" && topology != "sentinel" && topology != "cluster" {
		return nil, errors.New("the URL must look like " + urlForms + ", with rediss for TLS")
	}
	end := strings.IndexAny(rest+"/", "/?#")
	start := strings.LastIndexByte(rest[:end], '@') + 1
	malformed := errors.New("the URL is malformed; check its hosts and ports, and percent-encode any of / ? # % @ in a password")
	if strings.Contains(rest[end:], "@") {
		return nil, malformed
	}
	l := &location{topology: topology}
	for host := range strings.SplitSeq(rest[start:end], ",") {
		parsed, err := url.Parse(scheme + "://" + rest[:start] + strings.TrimSpace(host) + rest[end:])
		if err != nil || parsed.Hostname() == "" || parsed.Fragment != "" {
			return nil, malformed
		}
		port := "6379"
		if topology == "sentinel" {
			port = "26379"
		}
		parsed.Host = net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), port))
		if l.hosts = append(l.hosts, parsed.Host); len(l.hosts) == 1 {
			l.plain = *parsed
		}
	}
	if topology == "" && len(l.hosts) > 1 {
		return nil, errors.New("the URL has several hosts; use the scheme redis+sentinel or redis+cluster")
	}
	return l, nil
}
