package main

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"net/url"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	headroomgrpc "github.com/headroom/headroom/middleware/grpc"
	headroomhttp "github.com/headroom/headroom/middleware/http"
)

// Both methods take an item's name and return how many are left.
const (
	availableMethod = "/shop.Orders/Available"
	placeMethod     = "/shop.Orders/Place"
)

type orders struct {
	trouble  *trouble
	database pool
	stock    *http.Client
	stockURL string
}

func (s *shop) startOrders(own *service, stockURL string) (address string, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	transport := headroomhttp.Transport(own.calls, newTransport(), headroomhttp.WithDependency(func(*http.Request) string { return "stock" }))
	o := &orders{&own.trouble, make(pool, 8), &http.Client{Transport: transport}, stockURL}
	server := grpc.NewServer(headroomgrpc.ServerOptions(own.guard, headroomgrpc.WithPriority(headroomgrpc.CallerPriority))...)
	server.RegisterService(&grpc.ServiceDesc{ServiceName: "shop.Orders", Methods: []grpc.MethodDesc{
		{MethodName: "Available", Handler: o.handler(availableMethod)},
		{MethodName: "Place", Handler: o.handler(placeMethod)},
	}}, nil)
	s.closers = append(s.closers, server.Stop)
	go func() { _ = server.Serve(listener) }()
	return listener.Addr().String(), nil
}

// handler is what protoc would generate.
func (o *orders) handler(method string) grpc.MethodHandler {
	return func(_ any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
		item := new(wrapperspb.StringValue)
		if err := decode(item); err != nil {
			return nil, err
		}
		return intercept(ctx, item, &grpc.UnaryServerInfo{FullMethod: method}, func(ctx context.Context, _ any) (any, error) {
			left, err := o.left(ctx, item.GetValue())
			return wrapperspb.Int64(left), err
		})
	}
}

// left returns a refusal from stock as it is: the server interceptor gives it its status.
func (o *orders) left(ctx context.Context, item string) (left int64, err error) {
	if err := o.database.query(ctx, o.trouble); err != nil {
		return 0, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, o.stockURL+"/stock/"+url.PathEscape(item), nil)
	if err != nil {
		return 0, err
	}
	response, err := o.stock.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotFound {
		return 0, status.Error(codes.NotFound, "no such item")
	}
	if err := headroomhttp.ResponseError(response); err != nil {
		return 0, err
	}
	err = json.NewDecoder(response.Body).Decode(&left)
	return left, err
}
