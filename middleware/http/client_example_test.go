package headroomhttp_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/client"
	headroomhttp "github.com/headroom/headroom/middleware/http"
)

func ExampleTransport() {
	stock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer stock.Close()
	guard, err := headroom.New()
	if err != nil {
		log.Fatal(err)
	}
	defer guard.Close()

	httpClient := &http.Client{Transport: headroomhttp.Transport(client.New(guard), nil)}

	page := func(w http.ResponseWriter, r *http.Request) {
		request, _ := http.NewRequestWithContext(r.Context(), http.MethodGet, stock.URL, nil)
		response, err := httpClient.Do(request)
		if err == nil {
			defer response.Body.Close()
			err = headroomhttp.ResponseError(response)
		}
		if err != nil {
			headroomhttp.WriteError(w, r, err)
			return
		}
		fmt.Fprintln(w, "in stock")
	}

	reply := httptest.NewRecorder()
	page(reply, httptest.NewRequest(http.MethodGet, "/", nil))
	fmt.Println(reply.Code, reply.Body)
	// Output: 429 {"code":"downstream","message":"retry in 1 second"}
}

func ExampleCallerPriority() {
	guard, err := headroom.New()
	if err != nil {
		log.Fatal(err)
	}
	defer guard.Close()
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(_ http.ResponseWriter, r *http.Request) { fmt.Println(client.PriorityOf(r.Context())) })

	guarded := headroomhttp.Middleware(guard, headroomhttp.WithPriority(headroomhttp.CallerPriority))
	handler := headroomhttp.CallerDeadline(guarded(mux))

	request := httptest.NewRequest(http.MethodGet, "/", nil)
	request.Header.Set("Headroom-Priority", "critical")
	handler.ServeHTTP(httptest.NewRecorder(), request)
	// Output: critical
}
