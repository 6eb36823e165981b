package headroomgrpc_test

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/degrade"
	"github.com/headroom/headroom/internal/guardtest"
	headroomgrpc "github.com/headroom/headroom/middleware/grpc"
	"github.com/headroom/headroom/quota"
)

// protectedCaller is a caller whose connection has the client interceptors, with up to three attempts.
type protectedCaller struct {
	caller
	guard *headroom.Guard
	calls *client.Client
}

func protect(t *testing.T, server caller, options ...headroomgrpc.ClientOption) protectedCaller {
	guard := guardtest.New(t, headroom.WithoutSystem())
	calls := client.New(guard, client.WithAttempts(3))
	conn, err := grpc.NewClient("dns:///"+server.conn.Target(),
		append(headroomgrpc.DialOptions(calls, options...), grpc.WithTransportCredentials(insecure.NewCredentials()))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return protectedCaller{caller{testpb.NewTestServiceClient(conn), conn, t.Context()}, guard, calls}
}

func (c protectedCaller) state() admit.DependencyState {
	return c.guard.Snapshot().Outgoing.Dependencies[0]
}

func failingWith(err error, arrivals *atomic.Int64) handlers {
	return handlers{unary: func(context.Context) error {
		arrivals.Add(1)
		return err
	}}
}

func TestClientCutsOffFailuresButNotNotFound(t *testing.T) {
	var found, broke atomic.Int64
	missing := protect(t, startGuarded(t, failingWith(status.Error(codes.NotFound, "no"), &found)))
	server := startGuarded(t, failingWith(status.Error(codes.Internal, "oops"), &broke))
	broken := protect(t, server)
	for range 50 {
		missing.call()
		broken.call()
	}
	err := broken.call()
	if status.Code(err) != codes.Unavailable || !errors.Is(err, &headroom.Refusal{Reason: admit.ReasonBreakerOpen, Rule: server.conn.Target()}) {
		t.Errorf("got %v", err)
	}
	if found.Load() != 50 || broke.Load() > 20 {
		t.Errorf("%d and %d calls arrived", found.Load(), broke.Load())
	}
	if _, err := healthpb.NewHealthClient(broken.conn).Check(t.Context(), &healthpb.HealthCheckRequest{}); err != nil {
		t.Errorf("a health check got %v", err)
	}
}

func TestClientRetriesAsPushbackSays(t *testing.T) {
	for pushback, want := range map[string]int64{"100": 3, "-1": 1, "soon": 1, "3600000": 1} {
		var arrivals atomic.Int64
		c := protect(t, startGuarded(t, handlers{unary: func(ctx context.Context) error {
			arrivals.Add(1)
			grpc.SetTrailer(ctx, metadata.Pairs("grpc-retry-pushback-ms", pushback))
			return status.Error(codes.ResourceExhausted, "busy")
		}}), headroomgrpc.WithRepeatable(func(context.Context, string) bool { return true }))
		c.calls.SetPolicy(client.Policy{Default: client.Settings{NoThrottle: true}})
		start := time.Now()
		var trailer metadata.MD
		err := c.call(grpc.Trailer(&trailer))
		if arrivals.Load() != want || time.Since(start) < time.Duration(want-1)*100*time.Millisecond || len(trailer["grpc-retry-pushback-ms"]) != 1 {
			t.Errorf("pushback %s: %d attempts in %v, trailer %v", pushback, arrivals.Load(), time.Since(start), trailer)
		}
		if !errors.Is(err, status.Error(codes.ResourceExhausted, "busy")) || !errors.Is(err, headroom.ErrRefused) {
			t.Errorf("pushback %s: got %v", pushback, err)
		}
	}
}

func TestClientRepeatsWhatTheProtoFileCallsIdempotent(t *testing.T) {
	var file descriptorpb.FileDescriptorProto
	if err := prototext.Unmarshal([]byte(`name: "till.proto" package: "till" message_type {name: "Nothing"} service {
		name: "Till"
		method {name: "Read" input_type: "Nothing" output_type: "Nothing" options {idempotency_level: NO_SIDE_EFFECTS}}
		method {name: "Pay" input_type: "Nothing" output_type: "Nothing"}}`), &file); err != nil {
		t.Fatal(err)
	}
	if _, err := protoregistry.GlobalFiles.FindFileByPath(file.GetName()); err != nil {
		descriptor, err := protodesc.NewFile(&file, nil)
		if err != nil || protoregistry.GlobalFiles.RegisterFile(descriptor) != nil {
			t.Fatal(err)
		}
	}
	var arrivals atomic.Int64
	c := protect(t, startGuarded(t, handlers{}, grpc.UnknownServiceHandler(func(any, grpc.ServerStream) error {
		arrivals.Add(1)
		return status.Error(codes.Internal, "oops")
	})))
	for method, want := range map[string]int64{"/till.Till/Read": 3, "/till.Till/Pay": 1, "/unknown.Till/Read": 1} {
		c.conn.Invoke(t.Context(), method, &testpb.Empty{}, &testpb.Empty{})
		if got := arrivals.Swap(0); got != want {
			t.Errorf("%s was sent %d times, want %d", method, got, want)
		}
	}
}

func TestAnOversizedMessageIsNoPushback(t *testing.T) {
	c := protect(t, startGuarded(t, handlers{}, grpc.MaxRecvMsgSize(10)))
	large := &testpb.SimpleRequest{Payload: &testpb.Payload{Body: make([]byte, 100)}}
	for _, options := range [][]grpc.CallOption{nil, {grpc.MaxCallSendMsgSize(10)}} {
		if _, err := c.UnaryCall(t.Context(), large, options...); status.Code(err) != codes.ResourceExhausted || errors.Is(err, headroom.ErrRefused) {
			t.Errorf("got %v", err)
		}
	}
}

func TestARefusalDownstreamReachesTheFirstCaller(t *testing.T) {
	refusing := guardtest.New(t, guardtest.Refusing(&headroom.Refusal{Reason: admit.ReasonRateLimit, RetryAfter: time.Minute}))
	last := protect(t, startGuarded(t, handlers{}, headroomgrpc.ServerOptions(refusing)...))
	middle := startGuarded(t, handlers{unary: func(context.Context) error { return last.call() }}, headroomgrpc.ServerOptions(guardtest.New(t))...)
	err := protect(t, middle).call()
	if refusal, _ := errors.AsType[*headroom.Refusal](err); status.Code(err) != codes.ResourceExhausted || refusal == nil || refusal.RetryAfter != time.Minute {
		t.Errorf("got %v, holding %v", err, refusal)
	}
}

func TestPriorityFollowsOnlyIfBelieved(t *testing.T) {
	describe := handlers{unary: func(ctx context.Context) error { return status.Error(codes.NotFound, client.PriorityOf(ctx).String()) }}
	trusting := protect(t, startGuarded(t, describe, headroomgrpc.ServerOptions(guardtest.New(t), headroomgrpc.WithPriority(headroomgrpc.CallerPriority))...))
	wary := protect(t, startGuarded(t, describe, headroomgrpc.ServerOptions(guardtest.New(t))...))
	critical := client.WithPriority(t.Context(), headroom.Critical)
	for i, c := range []struct {
		server protectedCaller
		ctx    context.Context
		want   string
	}{
		{trusting, critical, "critical"},
		{wary, critical, "normal"},
		{trusting, metadata.AppendToOutgoingContext(t.Context(), "headroom-priority", "critical"), "normal"},
	} {
		c.server.ctx = c.ctx
		if got := status.Convert(c.server.call()).Message(); got != c.want {
			t.Errorf("case %d: got %s, want %s", i, got, c.want)
		}
	}
}

func TestAClientStreamHoldsItsBulkheadUntilItEnds(t *testing.T) {
	c := protect(t, startGuarded(t, handlers{duplex: answerEach(func(context.Context) {})}))
	bulkhead, _ := quota.NewBulkhead(quota.BulkheadConfig{Name: "streams", Limit: 1})
	c.calls.SetPolicy(client.Policy{Default: client.Settings{Checks: []admit.Check{bulkhead}}})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	stream, err := c.FullDuplexCall(ctx)
	if err != nil {
		t.Fatal(err)
	}
	stream.Send(&testpb.StreamingOutputCallRequest{})
	if _, err := stream.Recv(); err != nil || c.state().Success != 1 {
		t.Fatalf("got %v and %+v", err, c.state())
	}
	if _, err := c.FullDuplexCall(ctx); status.Code(err) != codes.ResourceExhausted {
		t.Errorf("a second stream got %v", err)
	}
	cancel() // and nobody reads the stream again
	guardtest.Await(t, "the bulkhead is free", func() bool { return c.call() == nil })
}

func TestFailingStreamsOpenTheBreaker(t *testing.T) {
	var result atomic.Pointer[status.Status]
	c := protect(t, startGuarded(t, handlers{watch: func(testpb.TestService_StreamingOutputCallServer) error { return result.Load().Err() }}))
	watch := func() error {
		stream, err := c.StreamingOutputCall(t.Context(), &testpb.StreamingOutputCallRequest{})
		if err == nil {
			_, err = stream.Recv()
		}
		return err
	}
	if err := watch(); err != io.EOF {
		t.Fatalf("an empty stream gave %v", err)
	}
	result.Store(status.New(codes.ResourceExhausted, "busy"))
	if err := watch(); !errors.Is(err, &headroom.Refusal{Reason: admit.ReasonDownstream}) {
		t.Fatalf("a refused stream gave %v", err)
	}
	result.Store(status.New(codes.Internal, "oops"))
	for range 20 {
		watch()
	}
	if err := watch(); !errors.Is(err, &headroom.Refusal{Reason: admit.ReasonBreakerOpen}) || c.state().InFlight != 0 {
		t.Errorf("got %v and %+v", err, c.state())
	}
}

func TestARequestThatCannotBeEncodedIsNotTheDependencysFailure(t *testing.T) {
	c := protect(t, startGuarded(t, handlers{}))
	_, badText := c.UnaryCall(t.Context(), &testpb.SimpleRequest{ResponseStatus: &testpb.EchoStatus{Message: "\xff"}})
	_, badValue := c.UnaryCall(metadata.AppendToOutgoingContext(t.Context(), "user", "Zoë"), &testpb.SimpleRequest{})
	_, badStream := c.FullDuplexCall(metadata.AppendToOutgoingContext(t.Context(), "", "x"))
	for _, err := range []error{badText, badValue, badStream} {
		if got := c.state(); status.Code(err) != codes.Internal || got.Cancelled != 3 {
			t.Errorf("got %v and %+v", err, got)
		}
	}
}

func TestNoFallbackStandsInForAHealthyNo(t *testing.T) {
	var result atomic.Pointer[status.Status]
	c := protect(t, startGuarded(t, handlers{unary: func(context.Context) error { return result.Load().Err() }}))
	fallback, _ := degrade.NewFallback(nil, degrade.FallbackSettings[int]{Name: "orders", CacheSize: 1})
	ask := func(reply *status.Status) (degrade.Answer[int], error) {
		result.Store(reply)
		return fallback.Do(t.Context(), degrade.Private("ada", "orders"), func(context.Context) (int, error) { return 7, c.call() })
	}
	ask(nil)
	if answer, err := ask(status.New(codes.Internal, "oops")); answer.Origin != degrade.Cached {
		t.Errorf("a failure gave %+v, %v", answer, err)
	}
	denied := status.New(codes.PermissionDenied, "no")
	if answer, err := ask(denied); !errors.Is(err, denied.Err()) || status.Convert(err).Message() != "no" {
		t.Errorf("a denial gave %+v, %v", answer, err)
	}
}
