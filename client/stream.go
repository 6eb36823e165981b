package client

import (
	"context"
	"sync"
	"time"

	"github.com/headroom/headroom/admit"
)

// provenAfter is how long a stream must stay open to count as a success. Without
// it, quiet streams would hold a half-open breaker's probes for ever.
const provenAfter = 5 * time.Second

// Stream is an attempt that outlasts the function that made it: a gRPC stream, or
// a reply whose body is still to come. It holds its bulkheads until End, has no
// slot under the adaptive cap, and is never repeated. It is safe for concurrent use.
type Stream struct {
	mu       sync.Mutex
	exchange Exchange
	proof    *time.Timer
}

// Stream hands the attempt under way to a Stream, in place of Answer. Its time means nothing.
func (e *Exchange) Stream() *Stream {
	e.permit.Idle()
	return e.handOver(untimed)
}

// StreamReply is Stream for an attempt whose reply has begun well. Its time so
// far, less paused (see Result.Paused), is its latency.
func (e *Exchange) StreamReply(paused time.Duration) *Stream {
	if !e.waiting {
		return &Stream{}
	}
	e.permit.Detach()
	return e.handOver(e.dependency.now() - e.began - paused)
}

func (e *Exchange) handOver(firstReply time.Duration) *Stream {
	if !e.waiting {
		return &Stream{}
	}
	s := &Stream{exchange: *e}
	*e = Exchange{}
	s.exchange.streamed, s.exchange.firstReply = true, firstReply
	s.mu.Lock()
	defer s.mu.Unlock()
	s.proof = time.AfterFunc(provenAfter, func() { s.Answer(context.Background(), Result{Verdict: Succeeded}) })
	return s
}

// Answer records how the stream fared. Only the first answer counts, and a
// stream with none after five seconds has succeeded.
func (s *Stream) Answer(ctx context.Context, result Result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.exchange.waiting {
		s.proof.Stop()
		s.exchange.record(ctx, result)
	}
}

// End is Answer, and frees all that the stream holds. A second End does nothing.
func (s *Stream) End(ctx context.Context, result Result) {
	s.Answer(ctx, result)
	s.exchange.permit.Finish(admit.OutcomeSuccess)
}
