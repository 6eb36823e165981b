package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/degrade"
	"github.com/headroom/headroom/internal/proxy"
	headroomhttp "github.com/headroom/headroom/middleware/http"
	"github.com/headroom/headroom/telemetry"
)

type proxyCommand struct {
	Listen   string `required:"" placeholder:"ADDR" help:"Where to listen, such as :8000."`
	Upstream string `required:"" placeholder:"URL" help:"The service to protect, such as http://localhost:8080; h2c:// if it speaks only HTTP/2."`

	Rules     string `placeholder:"FILE|URL" help:"Rules, reloaded when they change. redis or redis:NAME means those published on the --redis server."`
	Redis     string `placeholder:"URL" env:"HEADROOM_REDIS" help:"The Redis that holds shared limits, such as redis://localhost:6379."`
	Admin     string `placeholder:"ADDR" help:"Serve the console at / and metrics at /metrics, such as on localhost:9000."`
	TokenFile string `placeholder:"FILE" help:"A file with the token that lets the console change things. Default: the variable HEADROOM_CONSOLE_TOKEN."`

	RedisPrefix  string        `default:"headroom" help:"The start of every key, to keep services on one Redis apart."`
	RedisTimeout time.Duration `default:"40ms" help:"The longest that a request waits for Redis."`

	TLSCert string        `name:"tls-cert" and:"tls" placeholder:"FILE" help:"Listen with TLS, with this PEM certificate chain."`
	TLSKey  string        `name:"tls-key" and:"tls" placeholder:"FILE" help:"The certificate's PEM key."`
	Timeout time.Duration `default:"5m" help:"The longest wait for a reply to begin, or for a client to send or read more."`
	Drain   time.Duration `default:"25s" help:"How long requests in progress may go on after SIGTERM."`

	Shadow           bool `help:"Count what would be refused, and refuse nothing."`
	RateLimitHeaders bool `help:"Add RateLimit headers to the replies that a rate limit applied to."`
	GuardProbes      bool `help:"Treat health probes such as GET /healthz like any other request."`
}

func (c *proxyCommand) Validate() error {
	name, inRedis := c.rulesInRedis()
	switch {
	case strings.HasPrefix(name, "//"):
		return errors.New("--rules takes no Redis URL; write --rules redis --redis URL")
	case c.Timeout <= 0:
		return errors.New("--timeout must be above 0, such as 30s")
	case c.Drain < 0:
		return errors.New("--drain must be 0 or more, such as 25s")
	case inRedis && c.Redis == "":
		return errors.New("--rules redis needs --redis; for a file of that name, write ./redis")
	case c.TokenFile != "" && c.Admin == "":
		return errors.New("--token-file is for the console; add --admin")
	default:
		return nil
	}
}

func (c *proxyCommand) Run(ctx context.Context, std streams) error {
	upstream, err := proxy.ParseUpstream(c.Upstream)
	if err != nil {
		return err
	}
	server := proxy.Server{Timeout: c.Timeout, Drain: c.Drain}
	if server.TLS, err = c.loadTLS(); err != nil {
		return err
	}
	guard, err := headroom.New()
	if err != nil {
		return err
	}
	defer guard.Close()
	log := slog.New(slog.NewTextHandler(std.err, nil))
	defer telemetry.Log(guard, log)()
	if c.Shadow {
		guard.SetMode(headroom.Shadow)
	}
	calls, levels := client.New(guard, client.WithoutCap()), degrade.New(guard)
	defer levels.Close()
	live, closeRules, err := c.watchRules(ctx, guard, calls, levels)
	if err != nil {
		return err
	}
	defer closeRules()
	logWarnings(live, log)
	if c.Admin != "" {
		stopAdmin, err := c.serveAdmin(guard, live, levels, log)
		if err != nil {
			return err
		}
		defer stopAdmin() // last, so that the drain can be watched
	}

	handler := proxy.New(proxy.Config{Guard: guard, Calls: calls, Upstream: upstream, Timeout: c.Timeout, Log: log, Options: c.options()})
	defer handler.Close()
	server.Handler = handler
	listener, err := listenAt("--listen", c.Listen)
	if err != nil {
		return err
	}
	log.Info("proxying", "listen", listener.Addr(), "upstream", c.Upstream)
	defer context.AfterFunc(ctx, func() { log.Info("draining", "limit", c.Drain) })()
	cut, err := server.Serve(ctx, listener)
	if cut > 0 {
		log.Warn("requests outlasted --drain and were cut off", "count", cut)
	}
	return err
}

func (c *proxyCommand) options() (options []headroomhttp.Option) {
	if c.RateLimitHeaders {
		options = append(options, headroomhttp.WithRateLimitHeaders())
	}
	if c.GuardProbes {
		options = append(options, headroomhttp.WithGuardedProbes())
	}
	return options
}

func (c *proxyCommand) loadTLS() (*tls.Config, error) {
	if c.TLSCert == "" {
		return nil, nil
	}
	certificate, err := tls.LoadX509KeyPair(c.TLSCert, c.TLSKey)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}}, nil
}

func listenAt(flag, address string) (*net.TCPListener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; write it as localhost:8000 or :8000", flag, err)
	}
	listener, err := net.ListenTCP("tcp", resolved)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return listener, nil
}
