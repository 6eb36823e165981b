package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/console"
	"github.com/headroom/headroom/internal/proxy"
	headroomprom "github.com/headroom/headroom/telemetry/prometheus"
)

const tokenVariable = "HEADROOM_CONSOLE_TOKEN"

// serveAdmin serves the console and the metrics until stop is called.
func (c *proxyCommand) serveAdmin(guard *headroom.Guard, rules console.RulesEditor, switches console.Switches, log *slog.Logger) (stop func(), err error) {
	token, err := c.consoleToken()
	if err != nil {
		return nil, err
	}
	page, err := console.New(guard, console.WithToken(token), console.WithRules(rules), console.WithSwitches(switches))
	if err != nil {
		return nil, err
	}
	listener, err := listenAt("--admin", c.Admin)
	if err != nil {
		page.Close()
		return nil, err
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(headroomprom.NewCollector(guard), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("/{$}", page)
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))

	log.Info("serving the console and metrics", "admin", listener.Addr(), "writable", token != "")
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() {
		if _, err := (proxy.Server{Handler: mux, Timeout: time.Minute}).Serve(ctx, listener); err != nil {
			log.Error("the console and metrics stopped", "error", err)
		}
	})
	return func() {
		cancel()
		serving.Wait()
		page.Close()
	}, nil
}

// consoleToken takes no flag's value, because other users of the machine can read a command line.
func (c *proxyCommand) consoleToken() (string, error) {
	if c.TokenFile == "" {
		return strings.TrimSpace(os.Getenv(tokenVariable)), nil
	}
	text, err := os.ReadFile(c.TokenFile)
	if err != nil {
		return "", fmt.Errorf("--token-file: %w", err)
	}
	token := strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff"))
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r > '~' }) {
		return "", errors.New("--token-file must hold one line of ASCII; write it with: openssl rand -hex 32")
	}
	return token, nil
}
