package main

import (
	"encoding/json"
	"net"
	"net/http"

	headroomhttp "github.com/headroom/headroom/middleware/http"
)

// startStock serves how many of an item are left, from a database with four connections.
func (s *shop) startStock(stock *service) (url string, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	left, database := map[string]int{"teapot": 12, "kettle": 3, "mug": 140}, make(pool, 4)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /stock/{item}", func(w http.ResponseWriter, r *http.Request) {
		if err := database.query(r.Context(), &stock.trouble); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		} else if count, sold := left[r.PathValue("item")]; sold {
			_ = json.NewEncoder(w).Encode(count)
		} else {
			http.NotFound(w, r)
		}
	})
	// Only orders calls this service, so its word on priority and deadline is believed.
	guarded := headroomhttp.Middleware(stock.guard, headroomhttp.WithPriority(headroomhttp.CallerPriority))
	s.serveHTTP(listener, headroomhttp.CallerDeadline(guarded(mux)))
	return "http://" + listener.Addr().String(), nil
}
