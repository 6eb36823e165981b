package main

import (
	"context"
	"crypto/rand"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/console"
	"github.com/headroom/headroom/degrade"
	"github.com/headroom/headroom/rules"
)

// shop holds the three services. They share a process only so that one command starts them.
type shop struct {
	url, token string
	// pages has the front's routes, the consoles and the controls.
	pages    *http.ServeMux
	services map[string]*service
	shoppers shoppers
	closers  []func()
}

// service is what each of the three would set up in its own main function.
type service struct {
	guard   *headroom.Guard
	calls   *client.Client
	levels  *degrade.Levels
	trouble trouble
}

func open(listener net.Listener) (*shop, error) {
	s := &shop{url: "http://" + listener.Addr().String(), token: rand.Text(), pages: http.NewServeMux(), services: map[string]*service{}}
	if err := s.start(); err != nil {
		s.close()
		return nil, err
	}
	s.addControls()
	s.serveHTTP(listener, http.NewCrossOriginProtection().Handler(s.pages))
	return s, nil
}

func (s *shop) start() error {
	for _, name := range []string{"front", "orders", "stock"} {
		if err := s.addService(name); err != nil {
			return err
		}
	}
	stockURL, err := s.startStock(s.services["stock"])
	if err != nil {
		return err
	}
	ordersAddress, err := s.startOrders(s.services["orders"], stockURL)
	if err != nil {
		return err
	}
	return s.startFront(s.services["front"], ordersAddress)
}

func (s *shop) addService(name string) error {
	guard, err := headroom.New(headroom.WithName(name))
	if err != nil {
		return err
	}
	calls, levels := client.New(guard, client.WithAttempts(3)), degrade.New(guard)
	s.closers = append(s.closers, guard.Close, levels.Close)
	live, err := rules.Watch(context.Background(), guard, rules.FromText("version: 1\n"), rules.WithClient(calls), rules.WithLevels(levels))
	if err != nil {
		return err
	}
	s.closers = append(s.closers, live.Close)
	page, err := console.New(guard, console.WithToken(s.token), console.WithRules(live), console.WithSwitches(levels))
	if err != nil {
		return err
	}
	s.closers = append(s.closers, page.Close)
	s.pages.Handle("/consoles/"+name+"/", page)
	s.services[name] = &service{guard: guard, calls: calls, levels: levels}
	return nil
}

func (s *shop) serveHTTP(listener net.Listener, handler http.Handler) {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	s.closers = append(s.closers, func() { _ = server.Close() })
	go func() { _ = server.Serve(listener) }()
}

func (s *shop) close() {
	for _, stop := range slices.Backward(s.closers) {
		stop()
	}
}

// newTransport keeps more idle connections than the default two.
func newTransport() *http.Transport { return &http.Transport{MaxIdleConnsPerHost: 200} }
