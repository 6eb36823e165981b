package main

import (
	"context"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/internal/guardtest"
)

func TestTheShopOutlivesItsStock(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s, err := open(listener)
	if err != nil {
		t.Fatal(err)
	}
	defer s.close()
	await := func(method, path string, status int, text string) {
		t.Helper()
		guardtest.Await(t, method+" "+path+" gives "+http.StatusText(status)+" "+text, func() bool {
			request, _ := http.NewRequestWithContext(t.Context(), method, s.url+path, nil)
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			body, _ := io.ReadAll(response.Body)
			return response.StatusCode == status && strings.Contains(string(body), text)
		})
	}
	await("GET", "/shop/items/teapot", 200, `{"left":12,"origin":"fresh"`)
	await("GET", "/shop/items/anvil", 404, "")
	await("POST", "/shop/orders/mug", 201, "")
	await("GET", "/consoles/orders/", 200, "<html")

	ctx, stop := context.WithCancel(t.Context())
	var shopping sync.WaitGroup
	shopping.Go(func() { s.shoppers.visit(ctx, s.url) })
	defer shopping.Wait()
	defer stop()
	await("POST", "/set/stock/broken", 200, `aria-pressed="true">broken`)
	guardtest.Await(t, "a breaker is open", func() bool {
		return slices.ContainsFunc(append(s.services["orders"].guard.Snapshot().Outgoing.Breakers, s.services["front"].guard.Snapshot().Outgoing.Breakers...),
			func(b admit.BreakerState) bool { return b.State == "open" })
	})
	await("GET", "/shop/items/teapot", 200, `{"left":12,"origin":"cached"`)
}
