package headroomgrpc

import (
	"context"
	"net/http"
	"strings"

	"google.golang.org/grpc/metadata"

	"github.com/headroom/headroom/admit"
)

// clientAttributes lets quotas read an outgoing call.
type clientAttributes struct{ target, method string }

func (a *clientAttributes) Attribute(ctx context.Context, kind admit.AttributeKind, name string) string {
	switch kind {
	case admit.Method:
		return http.MethodPost
	case admit.Host:
		return a.target
	case admit.Path:
		return a.method
	case admit.Header:
		return strings.Join(metadata.ValueFromOutgoingContext(ctx, name), "\n")
	default:
		return ""
	}
}
