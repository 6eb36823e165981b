package headroomhttp

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/headroom/headroom/admit"
)

// requestAttributes lets rules read a request. Converting a pointer to it allocates nothing.
type requestAttributes http.Request

func (r *requestAttributes) Attribute(_ context.Context, kind admit.AttributeKind, name string) string {
	switch kind {
	case admit.Peer:
		return r.RemoteAddr
	case admit.Method:
		return r.Method
	case admit.Host:
		return r.Host
	case admit.Path:
		return r.URL.EscapedPath()
	case admit.Header:
		if strings.EqualFold(name, "Host") {
			return r.Host // net/http moves it out of the headers
		}
		return strings.Join(r.Header.Values(name), "\n")
	case admit.Query:
		return firstQueryValue(r.URL.RawQuery, name)
	default:
		return ""
	}
}

// firstQueryValue is URL.Query().Get(name) without the map, which costs
// several allocations for each request. It skips the pairs that Query skips.
func firstQueryValue(query, name string) string {
	for pair := range strings.SplitSeq(query, "&") {
		rawKey, rawValue, _ := strings.Cut(pair, "=")
		if key, err := url.QueryUnescape(rawKey); err != nil || key != name || pair == "" || strings.Contains(pair, ";") {
			continue
		}
		if value, err := url.QueryUnescape(rawValue); err == nil {
			return value
		}
	}
	return ""
}
