package rig

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/headroom/headroom/bench/internal/child"
	"github.com/headroom/headroom/bench/internal/limiter"
	"github.com/headroom/headroom/bench/internal/scenario"
)

// Proxy is the limiter that is `headroom proxy` in front of the unprotected server.
const Proxy = "proxy"

func (st *stand) connectThroughProxies(ctx context.Context, s scenario.Scenario, program string) error {
	for range max(s.Guards, 1) {
		address, err := st.startCompanion(ctx, program, func(host, port string) []string {
			return []string{"proxy", "--listen", net.JoinHostPort(host, port), "--upstream", "http://" + st.address}
		})
		if err != nil {
			return err
		}
		if err := st.connect(ctx, s, address); err != nil {
			return err
		}
	}
	return nil
}

// provideForFull writes the rules file and starts the Redis that limiter.Full needs.
func (st *stand) provideForFull(ctx context.Context) (setting limiter.Setting, err error) {
	directory, err := os.MkdirTemp("", limiter.Full)
	if err != nil {
		return setting, err
	}
	st.cleanUps = append(st.cleanUps, func() { _ = os.RemoveAll(directory) })
	address, err := st.startCompanion(ctx, "redis-server", func(host, port string) []string {
		return []string{"--bind", host, "--port", port, "--dir", directory, "--save", "", "--logfile", "redis.log"}
	})
	if err != nil {
		return setting, err
	}
	setting = limiter.Setting{RulesFile: filepath.Join(directory, "rules.yaml"), RedisURL: "redis://" + address}
	return setting, os.WriteFile(setting.RulesFile, limiter.FullRules, 0o600)
}

// startCompanion runs a program on a free port until the stand is torn down, and returns once it accepts connections.
func (st *stand) startCompanion(ctx context.Context, program string, arguments func(host, port string) []string) (address string, err error) {
	listener, err := net.Listen("tcp", Loopback)
	if err != nil {
		return "", err
	}
	address = listener.Addr().String()
	_ = listener.Close()
	host, port, _ := net.SplitHostPort(address)
	var log bytes.Buffer
	process, err := child.StartProgram(ctx, &log, program, arguments(host, port)...)
	if err != nil {
		return "", err
	}
	for begun := time.Now(); time.Since(begun) < 10*time.Second && ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		if conn, err := net.Dial("tcp", address); err == nil {
			_ = conn.Close()
			st.own(process)
			return address, nil
		}
	}
	process.Stop()
	return "", fmt.Errorf("%s did not listen on %s: %s", program, address, &log)
}
