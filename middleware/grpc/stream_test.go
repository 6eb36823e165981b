package headroomgrpc_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/internal/guardtest"
	headroomgrpc "github.com/headroom/headroom/middleware/grpc"
)

type (
	question = testpb.StreamingOutputCallRequest
	answer   = testpb.StreamingOutputCallResponse
)

// answerEach handles each message with work, and then answers it.
func answerEach(work func(context.Context)) func(testpb.TestService_FullDuplexCallServer) error {
	return func(stream testpb.TestService_FullDuplexCallServer) error {
		for {
			if _, err := stream.Recv(); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			work(stream.Context())
			if err := stream.Send(&answer{}); err != nil {
				return err
			}
		}
	}
}

// ask opens a stream, sends messages and reads an answer to each.
func (c caller) ask(t *testing.T, messages int) testpb.TestService_FullDuplexCallClient {
	t.Helper()
	stream, err := c.FullDuplexCall(c.ctx)
	for i := 0; i < messages && err == nil; i++ {
		stream.Send(&question{})
		_, err = stream.Recv()
	}
	if err != nil {
		t.Fatal(err)
	}
	return stream
}

func TestIdleStreamsHoldNoSlotAndGiveNoSample(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var opened atomic.Int32
		idle := func(ctx context.Context) error {
			opened.Add(1)
			<-ctx.Done()
			return nil
		}
		guard := guardtest.New(t, headroom.WithoutSystem(), headroom.WithMaxLimit(10))
		c := startInMemory(t, handlers{
			duplex: func(stream testpb.TestService_FullDuplexCallServer) error {
				stream.Recv()
				stream.Send(&answer{})
				return idle(stream.Context())
			},
			watch: func(stream testpb.TestService_StreamingOutputCallServer) error { return idle(stream.Context()) },
		}, headroomgrpc.ServerOptions(guard)...)
		streams := c
		var hangUp context.CancelFunc
		streams.ctx, hangUp = context.WithCancel(c.ctx)
		for range 50 {
			streams.ask(t, 1)
			streams.StreamingOutputCall(streams.ctx, &question{})
		}
		guardtest.Await(t, "all streams are open", func() bool { return opened.Load() == 100 })
		if err := c.call(); err != nil {
			t.Error(err)
		}
		hangUp()
		guardtest.AwaitIdle(t, guard)
		for _, method := range []string{duplexMethod, watchMethod} {
			if route := guardtest.Route(guard, method); route.Latency != 0 || route.Overloaded != 0 {
				t.Errorf("counted as %+v", route)
			}
		}
	})
}

func TestHandlerThatTurnsIdleGivesItsSlotUp(t *testing.T) {
	var messages atomic.Int32
	guard := guardtest.New(t, headroom.WithMaxLimit(1))
	c := startGuarded(t, handlers{duplex: answerEach(func(ctx context.Context) {
		if messages.Add(1) > 3 {
			<-ctx.Done()
		}
	})}, headroomgrpc.ServerOptions(guard)...)
	c.ask(t, 3).Send(&question{})
	guardtest.Await(t, "the handler idles", func() bool { return messages.Load() == 4 })
	guardtest.Await(t, "a unary call passes", func() bool { return c.call() == nil })
}

func TestStreamThatRepliesPromptlyIsMeasuredUntilItsFirstReply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const work = 20 * time.Millisecond
		guard := guardtest.New(t, headroom.WithoutSystem(), headroom.WithMaxLimit(1))
		c := startInMemory(t, handlers{watch: func(stream testpb.TestService_StreamingOutputCallServer) error {
			time.Sleep(work)
			stream.Send(&answer{})
			<-stream.Context().Done()
			return nil
		}}, headroomgrpc.ServerOptions(guard)...)
		for range 5 {
			stream, _ := c.StreamingOutputCall(c.ctx, &question{})
			if _, err := stream.Recv(); err != nil {
				t.Fatal(err)
			}
		}
		if route := guardtest.Route(guard, watchMethod); route.Latency != work {
			t.Errorf("counted as %+v", route)
		}
	})
}

func TestStreamIsCheckedOnceWhenItOpens(t *testing.T) {
	var checked atomic.Int32
	guard := guardtest.New(t, headroom.WithChecks(headroom.CheckFunc(func(context.Context, *headroom.Admission) *headroom.Refusal {
		if checked.Add(1) > 1 {
			return &headroom.Refusal{Reason: admit.ReasonRateLimit, RetryAfter: time.Hour}
		}
		return nil
	})))
	c := startGuarded(t, handlers{duplex: answerEach(func(context.Context) {})}, headroomgrpc.ServerOptions(guard)...)
	c.ask(t, 20)
	second := c.ask(t, 0)
	if _, err := second.Recv(); status.Code(err) != codes.ResourceExhausted || len(second.Trailer()["grpc-retry-pushback-ms"]) != 1 {
		t.Errorf("the second stream got %v, %v", err, second.Trailer())
	}
}

func TestFloodIsHeldBackAndLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const streams, messages = 10, 30
		var running, crowded atomic.Int32
		guard := guardtest.New(t, headroom.WithoutSystem(), headroom.WithMaxLimit(2))
		c := startInMemory(t, handlers{duplex: answerEach(func(context.Context) {
			if running.Add(1) > 2 {
				crowded.Add(1)
			}
			time.Sleep(time.Millisecond)
			running.Add(-1)
		})}, headroomgrpc.ServerOptions(guard)...)
		var open []testpb.TestService_FullDuplexCallClient
		for range streams {
			open = append(open, c.ask(t, 2))
		}
		var answers atomic.Int32
		var flood sync.WaitGroup
		for _, stream := range open {
			flood.Go(func() {
				for range messages {
					stream.Send(&question{})
				}
				stream.CloseSend()
				for _, err := stream.Recv(); err == nil; _, err = stream.Recv() {
					answers.Add(1)
				}
			})
		}
		flood.Wait()
		if answers.Load() != streams*messages || crowded.Load() > 0 {
			t.Errorf("%d answers, %d of them over the cap", answers.Load(), crowded.Load())
		}
		guardtest.AwaitIdle(t, guard)
	})
}

func TestUnaryCallsGoBeforeMessages(t *testing.T) {
	priorities := make(chan headroom.Priority, 10)
	guard := guardtest.New(t)
	guard.Observe(func(_ context.Context, decision admit.Decision) { priorities <- decision.Priority })
	startGuarded(t, handlers{duplex: answerEach(func(context.Context) {})}, headroomgrpc.ServerOptions(guard)...).ask(t, 2)
	if opening, message := <-priorities, <-priorities; opening != headroom.Normal || message != headroom.Sheddable {
		t.Errorf("the stream is %v and its message %v", opening, message)
	}
}

func TestClosingTheGuardDeliversWaitingMessages(t *testing.T) {
	guard := guardtest.New(t, headroom.WithMaxLimit(1))
	stream := startGuarded(t, handlers{duplex: answerEach(func(context.Context) {})}, headroomgrpc.ServerOptions(guard)...).ask(t, 2)
	permit, _ := guard.Pace(t.Context(), headroom.Request{})
	defer permit.Done(nil)
	stream.Send(&question{})
	guardtest.Await(t, "the message waits", func() bool { return guard.Snapshot().Groups[0].Waiting == 1 })
	guard.Close()
	if _, err := stream.Recv(); err != nil {
		t.Error(err)
	}
}

func TestInventedMethodsDoNotMultiplyRoutes(t *testing.T) {
	guard := guardtest.New(t)
	unknown := grpc.UnknownServiceHandler(func(any, grpc.ServerStream) error { return status.Error(codes.Unimplemented, "") })
	c := startGuarded(t, handlers{}, append(headroomgrpc.ServerOptions(guard), unknown)...)
	for i := range 500 {
		c.conn.Invoke(c.ctx, fmt.Sprint("/no.Such/Method", i), &testpb.Empty{}, &testpb.Empty{})
	}
	if routes := len(guardtest.RouteNames(guard)); routes > 250 {
		t.Errorf("%d routes", routes)
	}
}
