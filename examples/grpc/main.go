// Command grpc guards a gRPC server, whose methods become the routes.
//
//	go run ./grpc
//	grpcurl -plaintext localhost:8080 grpc.testing.TestService/EmptyCall
package main

import (
	"context"
	"flag"
	"log"
	"net"

	"google.golang.org/grpc"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/reflection"

	"github.com/headroom/headroom"
	headroomgrpc "github.com/headroom/headroom/middleware/grpc"
)

func main() {
	listen := flag.String("listen", "localhost:8080", "where to listen")
	flag.Parse()
	guard, err := headroom.New()
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", *listen)
	if err != nil {
		log.Fatal(err)
	}
	log.Println("listening on", *listen)
	log.Fatal(newServer(guard).Serve(listener))
}

func newServer(guard *headroom.Guard) *grpc.Server {
	server := grpc.NewServer(headroomgrpc.ServerOptions(guard)...)
	testpb.RegisterTestServiceServer(server, service{})
	reflection.Register(server)
	return server
}

type service struct {
	testpb.UnimplementedTestServiceServer
}

func (service) EmptyCall(context.Context, *testpb.Empty) (*testpb.Empty, error) {
	return &testpb.Empty{}, nil
}
