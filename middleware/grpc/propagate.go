package headroomgrpc

import (
	"context"

	"google.golang.org/grpc/metadata"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/client"
)

// gRPC carries the deadline itself.
const priorityKey = "headroom-priority"

// CallerPriority returns the priority that a caller's interceptors sent. Pass it
// to WithPriority only where every caller is trusted: anyone can set the metadata.
func CallerPriority(ctx context.Context, _ string) headroom.Priority {
	return client.ParsePriority(metadataValue(ctx, priorityKey))
}

// announcePriority puts the context's priority in its outgoing metadata. A value
// already there is dropped, so that a service that forwards its own caller's
// metadata does not vouch for it.
func announcePriority(ctx context.Context) context.Context {
	priority := client.PriorityOf(ctx)
	if metadata.ValueFromOutgoingContext(ctx, priorityKey) != nil {
		md, _ := metadata.FromOutgoingContext(ctx)
		delete(md, priorityKey)
		ctx = metadata.NewOutgoingContext(ctx, md)
	}
	if priority == headroom.Normal {
		return ctx
	}
	return metadata.AppendToOutgoingContext(ctx, priorityKey, priority.String())
}
