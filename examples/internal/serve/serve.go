// Package serve is the main function that the HTTP examples share.
package serve

import (
	"flag"
	"log"
	"net/http"
	"time"

	"github.com/headroom/headroom"
)

// Main makes a guard and serves the handler that is built on it.
func Main(build func(*headroom.Guard) http.Handler) {
	listen := flag.String("listen", "localhost:8080", "where to listen")
	flag.Parse()
	guard, err := headroom.New()
	if err != nil {
		log.Fatal(err)
	}
	server := &http.Server{Addr: *listen, Handler: build(guard), Protocols: new(http.Protocols), ReadHeaderTimeout: 10 * time.Second}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	log.Println("listening on", *listen)
	log.Fatal(server.ListenAndServe())
}
