package headroomgrpc

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"

	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/internal/wire"
)

// StreamClientInterceptor opens each stream through calls. A stream is judged
// by its first message or, if it has none, by its status. It holds its bulkheads
// until it ends, takes no slot under the adaptive cap, and is never retried.
func StreamClientInterceptor(calls *client.Client, options ...ClientOption) grpc.StreamClientInterceptor {
	config := newClientConfig(options)
	return func(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, callOptions ...grpc.CallOption) (grpc.ClientStream, error) {
		if wire.IsGRPCProbe(method) {
			return open(ctx, desc, conn, method, callOptions...)
		}
		stream := &clientStream{config: config}
		var err error
		if stream.exchange, err = calls.Begin(ctx, config.describe(ctx, conn, method)); err != nil {
			return nil, unsentError(err)
		}
		stream.exchange.Stream()
		// grpc-go calls this however the stream ends, even if nobody reads it.
		finish := func(err error) {
			stream.answer(ctx, config.classify(err, nil))
			stream.end()
		}
		defer func() {
			if stream.ClientStream == nil {
				stream.end() // open may have panicked
			}
		}()
		stream.ClientStream, err = open(announcePriority(ctx), desc, conn, method, append(slices.Clip(callOptions), grpc.OnFinish(finish))...)
		if err != nil {
			finish(err)
			return nil, markPushback(err, config.classify(err, nil))
		}
		return stream, nil
	}
}

type clientStream struct {
	grpc.ClientStream
	config   *clientConfig
	answered atomic.Bool

	mu       sync.Mutex
	exchange client.Exchange
}

func (s *clientStream) RecvMsg(message any) error {
	err := s.ClientStream.RecvMsg(message)
	if err != nil && !errors.Is(err, io.EOF) {
		return markPushback(err, s.config.classify(err, s.Trailer()))
	}
	if !s.answered.Load() {
		s.answer(context.Background(), client.Result{Verdict: client.Succeeded})
	}
	return err
}

func (s *clientStream) answer(ctx context.Context, result client.Result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answered.Store(true)
	s.exchange.Answer(ctx, result)
}

func (s *clientStream) end() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.exchange.End()
}
