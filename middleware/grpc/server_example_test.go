package headroomgrpc_test

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	headroomgrpc "github.com/headroom/headroom/middleware/grpc"
)

func ExampleServerOptions() {
	guard, _ := headroom.New()
	defer guard.Close()

	server := grpc.NewServer(headroomgrpc.ServerOptions(guard)...)
	defer server.Stop()
	// Output:
}

func ExampleDetach() {
	guard, _ := headroom.New()
	defer guard.Close()

	polls := headroomgrpc.WithDetachable(func(_ context.Context, method string) bool { return method == "/news.Feed/Poll" })
	intercept := headroomgrpc.UnaryServerInterceptor(guard, polls)

	intercept(context.Background(), nil, &grpc.UnaryServerInfo{FullMethod: "/news.Feed/Poll"}, func(ctx context.Context, _ any) (any, error) {
		fmt.Println(headroomgrpc.Detach(ctx)) // what follows is waiting, not work
		return nil, nil
	})
	// Output: true
}

func ExampleStatus() {
	status := headroomgrpc.Status(&headroom.Refusal{Reason: admit.ReasonRateLimit, RetryAfter: time.Minute})
	fmt.Println(status.Code(), status.Message())
	// Output: ResourceExhausted headroom: refused: rate_limit; retry in 1m0s
}
