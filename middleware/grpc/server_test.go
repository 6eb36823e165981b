package headroomgrpc_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/reflection"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/internal/guardtest"
	headroomgrpc "github.com/headroom/headroom/middleware/grpc"
)

const (
	unaryMethod  = testpb.TestService_UnaryCall_FullMethodName
	duplexMethod = testpb.TestService_FullDuplexCall_FullMethodName
	watchMethod  = testpb.TestService_StreamingOutputCall_FullMethodName
)

// handlers is a service whose methods a test fills in.
type handlers struct {
	testpb.UnimplementedTestServiceServer
	unary  func(context.Context) error
	duplex func(testpb.TestService_FullDuplexCallServer) error
	watch  func(testpb.TestService_StreamingOutputCallServer) error
}

func (h handlers) UnaryCall(ctx context.Context, _ *testpb.SimpleRequest) (*testpb.SimpleResponse, error) {
	if h.unary == nil {
		return &testpb.SimpleResponse{}, nil
	}
	return &testpb.SimpleResponse{}, h.unary(ctx)
}

func (h handlers) FullDuplexCall(stream testpb.TestService_FullDuplexCallServer) error {
	return h.duplex(stream)
}

func (h handlers) StreamingOutputCall(_ *testpb.StreamingOutputCallRequest, stream testpb.TestService_StreamingOutputCallServer) error {
	return h.watch(stream)
}

// caller is connected to a server on a real socket.
type caller struct {
	testpb.TestServiceClient
	conn *grpc.ClientConn
	ctx  context.Context
}

func startGuarded(t testing.TB, h handlers, options ...grpc.ServerOption) caller {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return serve(t, listener, grpc.EmptyDialOption{}, listener.Addr().String(), h, options)
}

// startInMemory is for a test in virtual time, which cannot pass while a socket is read.
func startInMemory(t testing.TB, h handlers, options ...grpc.ServerOption) caller {
	listener := bufconn.Listen(64 << 10)
	dial := grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) })
	return serve(t, listener, dial, "passthrough:///memory", h, options)
}

func serve(t testing.TB, listener net.Listener, dial grpc.DialOption, target string, h handlers, options []grpc.ServerOption) caller {
	server := grpc.NewServer(options...)
	testpb.RegisterTestServiceServer(server, h)
	healthpb.RegisterHealthServer(server, health.NewServer())
	reflection.Register(server)
	go server.Serve(listener)
	t.Cleanup(server.Stop)
	conn, err := grpc.NewClient(target, dial, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return caller{testpb.NewTestServiceClient(conn), conn, t.Context()}
}

func (c caller) call(options ...grpc.CallOption) error {
	_, err := c.UnaryCall(c.ctx, &testpb.SimpleRequest{}, options...)
	return err
}

func refusalDetails(err error) (reason string, delay time.Duration) {
	for _, detail := range status.Convert(err).Details() {
		switch detail := detail.(type) {
		case *errdetails.ErrorInfo:
			reason = detail.GetDomain() + "/" + detail.GetReason()
		case *errdetails.RetryInfo:
			delay = detail.GetRetryDelay().AsDuration()
		}
	}
	return reason, delay
}

func TestFullCapRefusesWithReasonAndPushback(t *testing.T) {
	guard := guardtest.New(t, headroom.WithMaxLimit(1))
	outer := headroomgrpc.ServerOptions(guardtest.New(t)) // which must not add a pushback of its own
	c := startGuarded(t, handlers{}, append(outer, headroomgrpc.ServerOptions(guard)...)...)
	permit, _ := guard.Acquire(t.Context(), headroom.Request{})
	var header, trailer metadata.MD
	err := c.call(grpc.Header(&header), grpc.Trailer(&trailer))
	reason, delay := refusalDetails(err)
	pushback := []string{strconv.FormatInt(delay.Milliseconds(), 10)}
	if status.Code(err) != codes.ResourceExhausted || reason != "headroom/OVERLOAD" || delay <= 0 || !slices.Equal(trailer["grpc-retry-pushback-ms"], pushback) {
		t.Errorf("got %v, %s, %v, %v", err, reason, delay, trailer)
	}
	if len(header) > 0 {
		t.Errorf("a header forbids retries: %v", header)
	}
	permit.Done(nil)
	if err := c.call(); err != nil {
		t.Error(err)
	}
}

func TestEveryReasonHasItsCode(t *testing.T) {
	for reason, want := range map[admit.Reason]codes.Code{
		admit.ReasonOverload: codes.ResourceExhausted, admit.ReasonRateLimit: codes.ResourceExhausted, "mine": codes.ResourceExhausted,
		admit.ReasonBreakerOpen: codes.Unavailable, admit.ReasonFeatureOff: codes.Unavailable, admit.ReasonDenied: codes.PermissionDenied,
	} {
		if got := headroomgrpc.Status(&headroom.Refusal{Reason: reason}).Code(); got != want {
			t.Errorf("%s is %v, want %v", reason, got, want)
		}
	}
}

func TestQuotasWaitIsNeverUnderstated(t *testing.T) {
	for _, wait := range []time.Duration{1, 99 * time.Millisecond, 101 * time.Millisecond, time.Minute, 1234 * time.Hour} {
		_, told := refusalDetails(headroomgrpc.Status(&headroom.Refusal{Reason: admit.ReasonRateLimit, RetryAfter: wait}).Err())
		if told < wait || told > wait+wait/10+time.Millisecond {
			t.Errorf("a wait of %v is told as %v", wait, told)
		}
	}
}

func TestHandlersRefusalReachesTheCaller(t *testing.T) {
	refusal := fmt.Errorf("charging: %w", &headroom.Refusal{Reason: admit.ReasonDownstream, RetryAfter: time.Second})
	c := startGuarded(t, handlers{
		unary: func(context.Context) error { return refusal },
		watch: func(testpb.TestService_StreamingOutputCallServer) error { return refusal },
	}, headroomgrpc.ServerOptions(guardtest.New(t))...)
	stream, _ := c.StreamingOutputCall(c.ctx, &testpb.StreamingOutputCallRequest{})
	_, streamErr := stream.Recv()
	for _, err := range []error{c.call(), streamErr} {
		if reason, delay := refusalDetails(err); status.Code(err) != codes.ResourceExhausted || reason != "headroom/DOWNSTREAM" || delay != time.Second {
			t.Errorf("got %v, %s, %v", err, reason, delay)
		}
	}
}

func TestMarkedStatusReachesTheCallerAsItWas(t *testing.T) {
	c := startGuarded(t, handlers{unary: func(context.Context) error {
		return headroom.Overloaded(status.Error(codes.Unavailable, "no connection"))
	}}, headroomgrpc.ServerOptions(guardtest.New(t))...)
	if got := status.Convert(c.call()); got.Code() != codes.Unavailable || got.Message() != "no connection" {
		t.Errorf("got %v", got)
	}
}

func TestRefusalErrorCanBeReplaced(t *testing.T) {
	guard := guardtest.New(t, guardtest.Refusing(&headroom.Refusal{Reason: admit.ReasonOverload, Rule: "db"}))
	replace := headroomgrpc.WithRefusal(func(_ context.Context, _ string, refusal *headroom.Refusal) error {
		return status.Error(codes.Aborted, refusal.Rule)
	})
	if got := status.Convert(startGuarded(t, handlers{}, headroomgrpc.ServerOptions(guard, replace)...).call()); got.Code() != codes.Aborted || got.Message() != "db" {
		t.Errorf("got %v", got)
	}
}

func TestCallOutcomes(t *testing.T) {
	everything := headroomgrpc.WithOutcome(func(context.Context, string, error) headroom.Outcome { return headroom.OutcomeOverloaded })
	for _, c := range []struct {
		err    error
		option headroomgrpc.Option
		want   headroom.Outcome
	}{
		{nil, headroomgrpc.WithOutcome(nil), headroom.OutcomeSuccess},
		{status.Error(codes.NotFound, ""), headroomgrpc.WithOutcome(nil), headroom.OutcomeIgnored},
		{status.Error(codes.DeadlineExceeded, "at once"), headroomgrpc.WithOutcome(nil), headroom.OutcomeIgnored},
		{errors.New("broken"), headroomgrpc.WithOutcome(nil), admit.OutcomeFailed},
		{headroom.Overloaded(status.Error(codes.NotFound, "")), headroomgrpc.WithOutcome(nil), headroom.OutcomeOverloaded},
		{nil, everything, headroom.OutcomeOverloaded},
		{headroom.Ignore(errors.New("marked")), everything, headroom.OutcomeIgnored},
		{&headroom.Refusal{Reason: admit.ReasonBreakerOpen}, everything, headroom.OutcomeIgnored},
	} {
		outcomes := guardtest.NewOutcomes()
		guard := guardtest.New(t, headroom.WithChecks(outcomes))
		startGuarded(t, handlers{unary: func(context.Context) error { return c.err }}, headroomgrpc.ServerOptions(guard, c.option)...).call()
		if got := <-outcomes; got != c.want {
			t.Errorf("%v ended as %v, want %v", c.err, got, c.want)
		}
	}
}

func TestPanicsReachRecoveryAndFreeTheirSlots(t *testing.T) {
	recovery := grpc.ChainUnaryInterceptor(func(ctx context.Context, in any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (out any, err error) {
		defer func() {
			if value := recover(); value != nil {
				err = status.Error(codes.DataLoss, fmt.Sprint(value))
			}
		}()
		return next(ctx, in)
	})
	var calls atomic.Int32
	guard := guardtest.New(t, headroom.WithMaxLimit(2))
	c := startGuarded(t, handlers{unary: func(context.Context) error {
		if calls.Add(1) <= 3 {
			panic("boom")
		}
		return nil
	}}, append([]grpc.ServerOption{recovery}, headroomgrpc.ServerOptions(guard)...)...)
	for i, want := range []codes.Code{codes.DataLoss, codes.DataLoss, codes.DataLoss, codes.OK} {
		if err := c.call(); status.Code(err) != want {
			t.Errorf("call %d: %v", i+1, err)
		}
	}
	guardtest.AwaitIdle(t, guard)
}

func TestHealthReflectionAndExemptCallsBypassTheGuard(t *testing.T) {
	guard := guardtest.New(t, guardtest.Refusing(&headroom.Refusal{Reason: admit.ReasonOverload}))
	exempt := headroomgrpc.WithExempt(func(_ context.Context, method string) bool { return method == unaryMethod })
	c := startGuarded(t, handlers{}, headroomgrpc.ServerOptions(guard, exempt, headroomgrpc.WithEarlyRefusal())...)
	_, checkErr := healthpb.NewHealthClient(c.conn).Check(c.ctx, &healthpb.HealthCheckRequest{})
	watch, _ := healthpb.NewHealthClient(c.conn).Watch(c.ctx, &healthpb.HealthCheckRequest{})
	_, watchErr := watch.Recv()
	info, _ := reflectionpb.NewServerReflectionClient(c.conn).ServerReflectionInfo(c.ctx)
	info.Send(&reflectionpb.ServerReflectionRequest{MessageRequest: &reflectionpb.ServerReflectionRequest_ListServices{}})
	_, infoErr := info.Recv()
	if err := errors.Join(checkErr, watchErr, infoErr, c.call()); err != nil || len(guard.Snapshot().Routes) > 0 {
		t.Errorf("%v; counted %q", err, guardtest.RouteNames(guard))
	}
	c = startGuarded(t, handlers{}, headroomgrpc.ServerOptions(guard, headroomgrpc.WithGuardedProbes())...)
	if _, err := healthpb.NewHealthClient(c.conn).Check(c.ctx, &healthpb.HealthCheckRequest{}); status.Code(err) != codes.ResourceExhausted {
		t.Errorf("a guarded probe got %v", err)
	}
}

func TestChecksSeeTheCall(t *testing.T) {
	seen := make(chan string, 2)
	guard := guardtest.New(t, headroom.WithChecks(headroom.CheckFunc(func(ctx context.Context, a *headroom.Admission) *headroom.Refusal {
		r, read := a.Request, a.Request.Attributes.Attribute
		seen <- fmt.Sprintln(r.Route, r.Tenant, r.Weight, r.Priority, r.Cost, read(ctx, admit.Peer, "")[:9], read(ctx, admit.Host, "")[:9],
			read(ctx, admit.Method, ""), read(ctx, admit.Path, ""), read(ctx, admit.Header, "X-Key"))
		return nil
	})))
	c := startGuarded(t, handlers{unary: func(ctx context.Context) error {
		seen <- client.PriorityOf(ctx).String()
		return nil
	}}, headroomgrpc.ServerOptions(guard,
		headroomgrpc.WithRoute(func(context.Context, string) string { return "mine" }),
		headroomgrpc.WithTenant(func(context.Context, string) string { return "acme" }),
		headroomgrpc.WithWeight(func(context.Context, string) float64 { return 2.5 }),
		headroomgrpc.WithPriority(func(context.Context, string) headroom.Priority { return headroom.Critical }),
		headroomgrpc.WithCost(func(context.Context, string) int { return 7 }),
	)...)
	c.ctx = metadata.AppendToOutgoingContext(c.ctx, "x-key", "one", "x-key", "two")
	c.call()
	if got, want := <-seen+<-seen, "mine acme 2.5 critical 7 127.0.0.1 127.0.0.1 POST "+unaryMethod+" one\ntwo\ncritical"; got != want {
		t.Errorf("saw %q, want %q", got, want)
	}
}

func TestUnaryLongPollThatDetachesHoldsNoSlot(t *testing.T) {
	guard, detached := guardtest.New(t, headroom.WithMaxLimit(1)), make(chan bool)
	detachable := headroomgrpc.WithDetachable(func(context.Context, string) bool { return true })
	c := startGuarded(t, handlers{unary: func(ctx context.Context) error {
		detached <- headroomgrpc.Detach(ctx)
		<-ctx.Done()
		return nil
	}}, headroomgrpc.ServerOptions(guard, detachable)...)
	for range 3 {
		go c.call()
		if !<-detached {
			t.Fatal("Detach found no call")
		}
	}
	if headroomgrpc.Detach(t.Context()) {
		t.Error("an unguarded context was detached")
	}
}

func TestCallsThatPassTheTapAndNoInterceptorLeakNothing(t *testing.T) {
	guard := guardtest.New(t, headroom.WithMaxLimit(1))
	c := startGuarded(t, handlers{}, headroomgrpc.ServerOptions(guard, headroomgrpc.WithEarlyRefusal())...)
	for i := range 20 {
		if err := c.conn.Invoke(c.ctx, fmt.Sprint("/no.Such/Method", i), &testpb.Empty{}, &testpb.Empty{}); status.Code(err) != codes.Unimplemented {
			t.Fatalf("an unknown method got %v", err)
		}
		// Field 3 of a SimpleRequest is a message, and this one is cut short.
		broken := &wrapperspb.BytesValue{}
		broken.ProtoReflect().SetUnknown([]byte{3<<3 | 2, 1, 0xff})
		if err := c.conn.Invoke(c.ctx, unaryMethod, broken, &testpb.SimpleResponse{}); status.Code(err) != codes.Internal {
			t.Fatalf("an undecodable message got %v", err)
		}
		// These send a header and no message, and then expire or lose their connection.
		ctx, cancel := context.WithTimeout(c.ctx, time.Millisecond)
		c.conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true}, unaryMethod)
		<-ctx.Done()
		cancel()
		dropped, _ := grpc.NewClient(c.conn.Target(), grpc.WithTransportCredentials(insecure.NewCredentials()))
		dropped.NewStream(c.ctx, &grpc.StreamDesc{ClientStreams: true}, unaryMethod)
		dropped.Close()
	}
	if err := c.call(); err != nil || !slices.Equal(guardtest.RouteNames(guard), []string{unaryMethod}) {
		t.Errorf("%v; routes %q", err, guardtest.RouteNames(guard))
	}
	guardtest.AwaitIdle(t, guard)
}

// encoded is a codec that always sends the same bytes, which spares a client gigabytes of encoding.
type encoded []byte

func (e encoded) Marshal(any) ([]byte, error) { return e, nil }
func (encoded) Unmarshal([]byte, any) error   { return nil }
func (encoded) Name() string                  { return "proto" }

func TestEarlyRefusalComesBeforeDecoding(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var decoded atomic.Int32
		count := grpc.ChainUnaryInterceptor(func(ctx context.Context, in any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
			decoded.Add(1)
			return next(ctx, in)
		})
		guard := guardtest.New(t, headroom.WithoutSystem(), headroom.WithMaxLimit(1))
		c := startInMemory(t, handlers{}, append([]grpc.ServerOption{count}, headroomgrpc.ServerOptions(guard, headroomgrpc.WithEarlyRefusal())...)...)
		permit, _ := guard.Acquire(c.ctx, headroom.Request{Route: unaryMethod})
		defer permit.Done(nil)
		ctx, stop := context.WithCancel(c.ctx)
		var crowd sync.WaitGroup
		defer crowd.Wait()
		defer stop()
		for range 8 {
			crowd.Go(func() {
				for ctx.Err() == nil {
					guard.Acquire(ctx, headroom.Request{Route: unaryMethod})
					time.Sleep(time.Millisecond)
				}
			})
		}
		guardtest.Await(t, "the cap is overloaded", func() bool { return guard.RefuseEarly(headroom.Request{Route: unaryMethod}) != nil })

		const calls = 1000
		large, _ := proto.Marshal(&testpb.SimpleRequest{Payload: &testpb.Payload{Body: make([]byte, 4_000_000)}})
		for range calls {
			_, err := c.UnaryCall(c.ctx, &testpb.SimpleRequest{}, grpc.ForceCodec(encoded(large)))
			if reason, delay := refusalDetails(err); reason != "headroom/OVERLOAD" || delay <= 0 {
				t.Fatalf("got %v", err)
			}
		}
		if decoded.Load() > 0 {
			t.Errorf("%d of %d messages were decoded", decoded.Load(), calls)
		}
	})
}

func TestAdmittedCallDoesNotAllocate(t *testing.T) {
	intercept, info := headroomgrpc.UnaryServerInterceptor(guardtest.New(t)), &grpc.UnaryServerInfo{FullMethod: unaryMethod}
	ctx, handler := t.Context(), func(context.Context, any) (any, error) { return nil, nil }
	if allocs := testing.AllocsPerRun(1000, func() { intercept(ctx, nil, info, handler) }); allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}
