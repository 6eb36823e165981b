package main

import (
	"net/http/httptest"
	"slices"
	"testing"

	"connectrpc.com/connect"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/internal/guardtest"
)

func TestRoutesAndRefusals(t *testing.T) {
	for name, protocol := range map[string]connect.ClientOption{"connect": connect.WithProtoJSON(), "grpc": connect.WithGRPC(), "grpc-web": connect.WithGRPCWeb()} {
		t.Run(name, func(t *testing.T) {
			guard := guardtest.New(t, headroom.WithMaxLimit(1))
			server := httptest.NewUnstartedServer(newHandler(guard))
			server.EnableHTTP2 = true
			server.StartTLS()
			defer server.Close()
			greeter := connect.NewClient[text, text](server.Client(), server.URL+greetProcedure, protocol)

			reply, err := greeter.CallUnary(t.Context(), connect.NewRequest(&text{Value: "ada"}))
			if err != nil || reply.Msg.GetValue() != "hello ada" {
				t.Fatalf("got %v, %v", reply, err)
			}
			guardtest.AwaitIdle(t, guard)
			permit, _ := guard.Acquire(t.Context(), headroom.Request{Route: greetProcedure})
			defer permit.Done(nil)
			if _, err := greeter.CallUnary(t.Context(), connect.NewRequest(&text{})); connect.CodeOf(err) != connect.CodeResourceExhausted {
				t.Errorf("with the cap full: %v", err)
			}
			if names := guardtest.RouteNames(guard); !slices.Equal(names, []string{greetProcedure}) {
				t.Errorf("routes are %q", names)
			}
		})
	}
}
