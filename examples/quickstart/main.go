// Command quickstart is the program of docs/getting-started.md: a service that
// can do 400 requests a second, guarded, with the console beside it.
package main

import (
	"log"
	"net/http"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/console"
	headroomhttp "github.com/headroom/headroom/middleware/http"
)

func main() {
	database := make(chan struct{}, 8) // 8 connections, 20 ms a query
	mux := http.NewServeMux()
	mux.HandleFunc("GET /orders/{id}", func(_ http.ResponseWriter, r *http.Request) {
		select {
		case database <- struct{}{}:
			time.Sleep(20 * time.Millisecond)
			<-database
		case <-r.Context().Done():
		}
	})

	guard, err := headroom.New()
	if err != nil {
		log.Fatal(err)
	}
	handler := headroomhttp.Middleware(guard)(mux)

	page, err := console.New(guard)
	if err != nil {
		log.Fatal(err)
	}
	go func() { log.Fatal(http.ListenAndServe("localhost:9090", page)) }()
	log.Fatal(http.ListenAndServe("localhost:8080", handler))
}
