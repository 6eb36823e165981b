// Command connect guards a Connect service, whose procedures become the routes.
//
//	go run ./connect
//	curl --json '"ada"' localhost:8080/hello.v1.Greeter/Greet
package main

import (
	"context"
	"net/http"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/examples/internal/serve"
	headroomgrpc "github.com/headroom/headroom/middleware/grpc"
	headroomhttp "github.com/headroom/headroom/middleware/http"
)

const greetProcedure = "/hello.v1.Greeter/Greet"

type text = wrapperspb.StringValue

func main() { serve.Main(newHandler) }

func newHandler(guard *headroom.Guard) http.Handler {
	mux := http.NewServeMux()
	mux.Handle(newGreeterHandler())

	// Without this, a Connect client would read a plain 429 as Unavailable.
	errorWriter := connect.NewErrorWriter()
	refuse := headroomhttp.WithRefusal(func(w http.ResponseWriter, r *http.Request, refusal *headroom.Refusal) {
		code := connect.Code(headroomgrpc.Status(refusal).Code())
		_ = errorWriter.Write(w, r, connect.NewError(code, &headroom.Refusal{Reason: refusal.Reason, RetryAfter: refusal.RetryAfter}))
	})
	return headroomhttp.Middleware(guard, refuse)(mux)
}

// newGreeterHandler stands for the function that protoc-gen-connect-go writes.
func newGreeterHandler() (string, http.Handler) {
	return "/hello.v1.Greeter/", connect.NewUnaryHandlerSimple(greetProcedure, func(_ context.Context, name *text) (*text, error) {
		return wrapperspb.String("hello " + name.GetValue()), nil
	})
}
