// Command nethttp guards a ServeMux, whose patterns become the routes.
//
//	go run ./nethttp
//	curl localhost:8080/users/ada
package main

import (
	"fmt"
	"net/http"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/examples/internal/serve"
	headroomhttp "github.com/headroom/headroom/middleware/http"
)

func main() { serve.Main(newHandler) }

func newHandler(guard *headroom.Guard) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /users/{name}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		_, _ = fmt.Fprintln(w, "hello", r.PathValue("name"))
	})
	return headroomhttp.Middleware(guard)(mux)
}
