package headroomgrpc

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync/atomic"

	"google.golang.org/grpc"

	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/internal/wire"
)

// StreamClientInterceptor opens each stream through calls. A stream is judged by
// its first message or its status, and has succeeded if neither comes in five
// seconds. It holds its bulkheads until it ends, takes no slot under the adaptive
// cap, and is never retried.
func StreamClientInterceptor(calls *client.Client, options ...ClientOption) grpc.StreamClientInterceptor {
	config := newClientConfig(options)
	return func(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, callOptions ...grpc.CallOption) (grpc.ClientStream, error) {
		if wire.IsGRPCProbe(method) {
			return open(ctx, desc, conn, method, callOptions...)
		}
		exchange, err := calls.Begin(ctx, config.describe(ctx, conn, method))
		if err != nil {
			return nil, unsentError(err)
		}
		stream := &clientStream{config: config, call: exchange.Stream()}
		defer func() {
			if stream.ClientStream == nil {
				stream.call.End(ctx, client.Result{Verdict: client.Void}) // open may have panicked
			}
		}()
		// grpc-go calls this however the stream ends, even if nobody reads it.
		finish := grpc.OnFinish(func(err error) { stream.call.End(ctx, config.classify(err, nil)) })
		stream.ClientStream, err = open(announcePriority(ctx), desc, conn, method, append(slices.Clip(callOptions), finish)...)
		if err != nil {
			result := config.classify(err, nil)
			stream.call.End(ctx, result)
			return nil, markError(err, result)
		}
		return stream, nil
	}
}

type clientStream struct {
	grpc.ClientStream
	config   *clientConfig
	call     *client.Stream
	answered atomic.Bool
}

func (s *clientStream) RecvMsg(message any) error {
	err := s.ClientStream.RecvMsg(message)
	if err != nil && !errors.Is(err, io.EOF) {
		return markError(err, s.config.classify(err, s.Trailer()))
	}
	if !s.answered.Load() {
		s.answered.Store(true)
		s.call.Answer(context.Background(), client.Result{Verdict: client.Succeeded})
	}
	return err
}
