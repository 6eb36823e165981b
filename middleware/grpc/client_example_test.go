package headroomgrpc_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/client"
	headroomgrpc "github.com/headroom/headroom/middleware/grpc"
)

func ExampleDialOptions() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	broken := grpc.NewServer(grpc.UnknownServiceHandler(func(any, grpc.ServerStream) error { return status.Error(codes.Internal, "oops") }))
	go broken.Serve(listener)
	defer broken.Stop()
	guard, err := headroom.New()
	if err != nil {
		log.Fatal(err)
	}
	defer guard.Close()
	target, credentials := listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials())

	conn, err := grpc.NewClient(target, append(headroomgrpc.DialOptions(client.New(guard)), credentials)...)
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()

	for range 21 {
		err = conn.Invoke(context.Background(), "/shop.Orders/Place", &emptypb.Empty{}, &emptypb.Empty{})
	}
	refusal, _ := errors.AsType[*headroom.Refusal](err)
	fmt.Println(status.Code(err), refusal.Reason)
	// Output: Unavailable breaker_open
}
