package rig

import (
	"net"
	"sync"
	"time"

	"github.com/headroom/headroom/bench/internal/scenario"
	"github.com/headroom/headroom/bench/internal/work"
)

// serveEcho is the other process of a round trip: it answers each byte after a
// wait. It runs in the generator's process until the listener is closed.
func serveEcho(listener net.Listener, dice *work.Dice) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			for message := make([]byte, 1); ; {
				if _, err := conn.Read(message); err != nil {
					return
				}
				time.Sleep(dice.LogNormal(scenario.RoundTrip, scenario.DefaultSigma))
				_, _ = conn.Write(message)
			}
		}()
	}
}

// echoClient keeps its connections alive and opens more as needed.
type echoClient struct {
	address string
	mu      sync.Mutex
	idle    []net.Conn
}

func (c *echoClient) roundTrip() error {
	conn, err := c.take()
	if err != nil {
		return err
	}
	message := make([]byte, 1)
	if _, err = conn.Write(message); err == nil {
		_, err = conn.Read(message)
	}
	if err != nil {
		_ = conn.Close()
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.idle = append(c.idle, conn)
	return nil
}

func (c *echoClient) take() (net.Conn, error) {
	c.mu.Lock()
	last := len(c.idle) - 1
	if last < 0 {
		c.mu.Unlock()
		return net.Dial("tcp", c.address)
	}
	defer c.mu.Unlock()
	conn := c.idle[last]
	c.idle = c.idle[:last]
	return conn, nil
}
