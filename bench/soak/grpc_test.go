package soak

import (
	"context"
	"errors"
	"io"
	"net"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/headroom/headroom/bench/internal/rig"
	headroomgrpc "github.com/headroom/headroom/middleware/grpc"
)

// serveGRPC returns the address of the service's gRPC server.
func (s *service) serveGRPC(t *testing.T) string {
	unary := func(name string, work func(context.Context) error) grpc.MethodDesc {
		return rig.UnaryMethod(name, func(ctx context.Context) error {
			s.ledger.of(rig.FullMethod(name)).ran.Add(1)
			return work(ctx)
		})
	}
	stream := func(name string, manyMessages bool, work func(*account, grpc.ServerStream) error) grpc.StreamDesc {
		return grpc.StreamDesc{StreamName: name, ClientStreams: manyMessages, ServerStreams: true, Handler: func(_ any, stream grpc.ServerStream) error {
			own := s.ledger.of(rig.FullMethod(name))
			own.ran.Add(1)
			return work(own, stream)
		}}
	}
	server := grpc.NewServer(append(s.countingOptions(), headroomgrpc.ServerOptions(s.guard)...)...)
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: rig.GRPCService,
		HandlerType: (*any)(nil),
		Methods: []grpc.MethodDesc{
			unary("Get", s.query), unary("Search", s.query),
			unary("Panic", func(context.Context) error { panic("on purpose") }),
		},
		Streams: []grpc.StreamDesc{stream("Watch", false, watch), stream("Import", true, s.importAll)},
	}, s)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	go server.Serve(listener)
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}

// countingOptions count arrivals before the guard, early refusals included, and recover from panics.
func (s *service) countingOptions() []grpc.ServerOption {
	refuseEarly := headroomgrpc.TapHandle(s.guard)
	return []grpc.ServerOption{
		grpc.InTapHandle(func(ctx context.Context, info *tap.Info) (context.Context, error) {
			ctx, err := refuseEarly(ctx, info)
			if err != nil {
				s.ledger.of(info.FullMethodName).arrived.Add(1)
			}
			return ctx, err
		}),
		grpc.ChainUnaryInterceptor(func(ctx context.Context, in any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler) (_ any, err error) {
			defer func() {
				if recover() != nil {
					err = status.Error(codes.Internal, "panic")
				}
			}()
			s.ledger.of(info.FullMethod).arrived.Add(1)
			return next(ctx, in)
		}),
		grpc.ChainStreamInterceptor(func(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, next grpc.StreamHandler) error {
			s.ledger.of(info.FullMethod).arrived.Add(1)
			return next(service, stream)
		}),
	}
}

// watch answers once and then idles until its client leaves.
func watch(_ *account, stream grpc.ServerStream) error {
	err := errors.Join(stream.RecvMsg(new(emptypb.Empty)), stream.SendMsg(new(emptypb.Empty)))
	<-stream.Context().Done()
	return err
}

// importAll runs a query for each message, and answers with their number.
func (s *service) importAll(own *account, stream grpc.ServerStream) error {
	for received := int64(0); ; received++ {
		if err := stream.RecvMsg(new(emptypb.Empty)); errors.Is(err, io.EOF) {
			return stream.SendMsg(wrapperspb.Int64(received))
		} else if err != nil {
			return err
		}
		own.messages.Add(1)
		if err := s.query(stream.Context()); err != nil {
			return err
		}
	}
}
