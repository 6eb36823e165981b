package rig

import (
	"context"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/headroom/headroom/bench/internal/limiter"
	"github.com/headroom/headroom/bench/internal/scenario"
	"github.com/headroom/headroom/internal/load"
)

// GRPCService is the name of the one service that benchmarks register.
const GRPCService = "bench.Service"

// UnaryMethod describes a method that takes and returns an empty message, as generated code would.
func UnaryMethod(name string, work func(context.Context) error) grpc.MethodDesc {
	info := &grpc.UnaryServerInfo{FullMethod: FullMethod(name)}
	handle := func(ctx context.Context, _ any) (any, error) {
		if err := work(ctx); err != nil {
			return nil, status.FromContextError(err).Err()
		}
		return &emptypb.Empty{}, nil
	}
	return grpc.MethodDesc{
		MethodName: name,
		Handler: func(_ any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
			request := &emptypb.Empty{}
			if err := decode(request); err != nil {
				return nil, err
			}
			if intercept == nil {
				return handle(ctx, request)
			}
			return intercept(ctx, request, info, handle)
		},
	}
}

// FullMethod returns the name by which a client calls a method of GRPCService.
func FullMethod(name string) string { return "/" + GRPCService + "/" + name }

// DialGRPC returns a plain connection that never retries.
func DialGRPC(address string) (*grpc.ClientConn, error) {
	dial := func(ctx context.Context, address string) (net.Conn, error) {
		conn, err := (&net.Dialer{}).DialContext(ctx, "tcp", address)
		return load.Lean(conn), err
	}
	return grpc.NewClient(address,
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDisableRetry(), grpc.WithContextDialer(dial))
}

// grpcSender makes unary calls on one connection.
type grpcSender struct {
	conn     *grpc.ClientConn
	methods  []string
	contexts []context.Context
	// spare hands a call to a goroutine that has finished one, whose stack is grown already.
	spare chan load.Call
}

func newGRPCSender(ctx context.Context, address string, classes []scenario.Class) (*grpcSender, error) {
	conn, err := DialGRPC(address)
	if err != nil {
		return nil, err
	}
	conn.Connect()
	s := &grpcSender{conn: conn, spare: make(chan load.Call)}
	for _, class := range classes {
		outgoing := context.WithoutCancel(ctx)
		if class.Tenant != "" {
			outgoing = metadata.AppendToOutgoingContext(outgoing, limiter.TenantHeader, class.Tenant)
		}
		s.methods, s.contexts = append(s.methods, FullMethod(class.Route)), append(s.contexts, outgoing)
	}
	return s, nil
}

func (s *grpcSender) Send(call load.Call) {
	select {
	case s.spare <- call:
	default:
		go func() {
			for ok := true; ok; call, ok = <-s.spare {
				s.invoke(call)
			}
		}()
	}
}

func (s *grpcSender) invoke(call load.Call) {
	ctx, cancel := context.WithDeadline(s.contexts[call.Kind], call.Deadline())
	defer cancel()
	err := s.conn.Invoke(ctx, s.methods[call.Kind], &emptypb.Empty{}, &emptypb.Empty{})
	switch code := status.Code(err); {
	case err == nil:
		call.Finish(load.Succeeded, 0, nil)
	case code == codes.ResourceExhausted:
		call.Finish(load.Refused, 0, nil)
	case code == codes.DeadlineExceeded:
		call.Finish(load.TimedOut, 0, nil)
	default:
		call.Finish(load.Failed, 0, err)
	}
}

func (s *grpcSender) Close() {
	close(s.spare)
	_ = s.conn.Close()
}
