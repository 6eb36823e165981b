package headroomhttp_test

import (
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	headroomhttp "github.com/headroom/headroom/middleware/http"
)

func ExampleMiddleware() {
	guard, err := headroom.New()
	if err != nil {
		log.Fatal(err)
	}
	defer guard.Close()

	mux := http.NewServeMux()
	mux.HandleFunc("GET /orders/{id}", func(http.ResponseWriter, *http.Request) {})
	handler := headroomhttp.Middleware(guard)(mux)

	handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest("GET", "/orders/7", nil))
	fmt.Println(guard.Snapshot().Routes[0].Name)
	// Output: GET /orders/{id}
}

func ExampleWithPriority() {
	guard, _ := headroom.New()
	defer guard.Close()

	middleware := headroomhttp.Middleware(guard,
		headroomhttp.WithPriority(func(r *http.Request) headroom.Priority {
			if strings.HasPrefix(r.URL.Path, "/checkout/") {
				return headroom.Critical
			}
			return headroom.Normal
		}),
	)

	reply := httptest.NewRecorder()
	middleware(http.NotFoundHandler()).ServeHTTP(reply, httptest.NewRequest("POST", "/checkout/pay", nil))
	fmt.Println(reply.Code)
	// Output: 404
}

func ExampleWriteRefusal() {
	chargeCard := func() error { return &headroom.Refusal{Reason: admit.ReasonDownstream, RetryAfter: time.Minute} }
	handler := func(w http.ResponseWriter, r *http.Request) {
		err := chargeCard()
		if refusal, ok := errors.AsType[*headroom.Refusal](err); ok {
			headroomhttp.WriteRefusal(w, r, refusal)
			return
		}
	}

	reply := httptest.NewRecorder()
	handler(reply, httptest.NewRequest("POST", "/orders", nil))
	fmt.Println(reply.Code, reply.Body)
	// Output: 429 {"code":"downstream","message":"retry in 60 seconds"}
}

func ExampleDetach() {
	guard, _ := headroom.New()
	defer guard.Close()
	news := make(chan string, 1)
	news <- "order shipped"

	poll := func(w http.ResponseWriter, r *http.Request) {
		headroomhttp.Detach(w) // what follows is waiting, not work
		select {
		case item := <-news:
			fmt.Fprint(w, item)
		case <-r.Context().Done():
		}
	}

	reply := httptest.NewRecorder()
	headroomhttp.Middleware(guard)(http.HandlerFunc(poll)).ServeHTTP(reply, httptest.NewRequest("GET", "/news", nil))
	fmt.Println(reply.Body)
	// Output: order shipped
}
