package rig

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"time"

	"github.com/headroom/headroom/bench/internal/child"
)

// Proxy is the limiter that is `headroom proxy` in front of the unprotected server.
const Proxy = "proxy"

// startProxy returns a proxy that accepts connections, and its address.
func startProxy(ctx context.Context, program, upstream string) (*child.Process, string, error) {
	listener, err := net.Listen("tcp", Loopback)
	if err != nil {
		return nil, "", err
	}
	address := listener.Addr().String()
	_ = listener.Close()
	var log bytes.Buffer
	process, err := child.StartProgram(ctx, &log, program, "proxy", "--listen", address, "--upstream", "http://"+upstream)
	if err != nil {
		return nil, "", err
	}
	for begun := time.Now(); time.Since(begun) < 10*time.Second && ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		if conn, err := net.Dial("tcp", address); err == nil {
			_ = conn.Close()
			return process, address, nil
		}
	}
	process.Stop()
	return nil, "", fmt.Errorf("the proxy did not listen on %s: %s", address, &log)
}
