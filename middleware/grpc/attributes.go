package headroomgrpc

import (
	"context"
	"net/http"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"github.com/headroom/headroom/admit"
)

// callAttributes lets rules read a call. It has no size, so passing it allocates nothing.
type callAttributes struct{}

func (callAttributes) Attribute(ctx context.Context, kind admit.AttributeKind, name string) string {
	switch kind {
	case admit.Peer:
		if from, ok := peer.FromContext(ctx); ok && from.Addr != nil {
			return from.Addr.String()
		}
		return ""
	case admit.Method:
		return http.MethodPost
	case admit.Host:
		return metadataValue(ctx, ":authority")
	case admit.Path:
		method, _ := grpc.Method(ctx)
		return method
	case admit.Header:
		return metadataValue(ctx, name)
	default:
		return ""
	}
}

func metadataValue(ctx context.Context, key string) string {
	return strings.Join(metadata.ValueFromIncomingContext(ctx, key), "\n")
}
