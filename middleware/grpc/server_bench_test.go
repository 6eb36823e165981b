package headroomgrpc_test

import (
	"context"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/internal/guardtest"
	headroomgrpc "github.com/headroom/headroom/middleware/grpc"
)

func callInProcess(t testing.TB) func() {
	intercept, info := headroomgrpc.UnaryServerInterceptor(guardtest.New(t)), &grpc.UnaryServerInfo{FullMethod: unaryMethod}
	ctx := t.Context()
	return func() { intercept(ctx, nil, info, func(context.Context, any) (any, error) { return nil, nil }) }
}

func BenchmarkInProcess(b *testing.B) {
	call := callInProcess(b)
	b.ReportAllocs()
	for b.Loop() {
		call()
	}
}

// BenchmarkOverSocket compares a refusal with an empty reply from an unguarded
// server. The time includes the client's.
func BenchmarkOverSocket(b *testing.B) {
	refusing := guardtest.New(b, guardtest.Refusing(&headroom.Refusal{Reason: admit.ReasonOverload, RetryAfter: time.Second}))
	for name, options := range map[string][]grpc.ServerOption{
		"bare":     nil,
		"admitted": headroomgrpc.ServerOptions(guardtest.New(b)),
		"refused":  headroomgrpc.ServerOptions(refusing),
	} {
		b.Run(name, func(b *testing.B) {
			c := startGuarded(b, handlers{}, options...)
			b.ReportAllocs()
			for b.Loop() {
				c.call()
			}
		})
	}
}

func TestAdmittedCallDoesNotAllocate(t *testing.T) {
	if allocs := testing.AllocsPerRun(1000, callInProcess(t)); allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}
