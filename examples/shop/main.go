// Command shop runs three services, each with its own guard and console:
//
//	shoppers -> front (HTTP) -> orders (gRPC) -> stock (HTTP)
//
// Start it, open the address that it prints, and slow or break a service.
//
//	go run ./shop
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"os/signal"
)

func main() {
	listen := flag.String("listen", "localhost:8080", "where the shop's page listens")
	flag.Parse()
	if err := run(*listen); err != nil {
		log.Fatal(err)
	}
}

func run(address string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return errors.Join(err, errors.New("choose another address with -listen"))
	}
	s, err := open(listener)
	if err != nil {
		return err
	}
	defer s.close()
	fmt.Printf("The shop is open at %s\nThe consoles' token is %s\n", s.url, s.token)
	s.shoppers.visit(ctx, s.url)
	return nil
}
