package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

// Server serves a handler over HTTP/1.1 and HTTP/2, with limits on how long a client may stall.
type Server struct {
	Handler http.Handler
	// TLS, if not nil, has the certificate to serve with.
	TLS *tls.Config
	// Timeout is the longest that a client may leave a write unread.
	Timeout time.Duration
	// Drain is how long requests and streams in progress may go on once the server stops.
	Drain time.Duration
}

// Serve serves until ctx ends, then takes no new request and waits for the rest.
// It returns the number that were cut off because they outlasted Drain.
func (s Server) Serve(ctx context.Context, listener *net.TCPListener) (cut int, err error) {
	// Shutdown neither waits for a hijacked connection nor closes it.
	var active atomic.Int64
	requests, cutOff := context.WithCancel(context.WithoutCancel(ctx))
	defer cutOff()
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			active.Add(1)
			defer active.Add(-1)
			s.Handler.ServeHTTP(w, r)
		}),
		BaseContext:       func(net.Listener) context.Context { return requests },
		TLSConfig:         s.TLS,
		Protocols:         new(http.Protocols),
		ReadHeaderTimeout: 10 * time.Second,
		// A load balancer in front must close an idle connection first. Some wait 10 minutes.
		IdleTimeout: 620 * time.Second,
		ErrorLog:    log.New(io.Discard, "", 0), // any client can cause a line
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	defer server.Close()

	failed := make(chan error, 1)
	go func() {
		if impatient := (impatientListener{listener, s.Timeout}); s.TLS != nil {
			failed <- server.ServeTLS(impatient, "", "")
		} else {
			failed <- server.Serve(impatient)
		}
	}()
	select {
	case err := <-failed:
		return 0, err
	case <-ctx.Done():
	}

	draining, cancel := context.WithTimeout(requests, s.Drain)
	defer cancel()
	if err := server.Shutdown(draining); err != nil && !errors.Is(err, context.DeadlineExceeded) {
		return 0, err
	}
	for active.Load() > 0 && draining.Err() == nil {
		time.Sleep(10 * time.Millisecond)
	}
	return int(active.Load()), nil
}

// impatientListener ends a connection whose client stops reading.
// http.Server.WriteTimeout would end every long stream too.
type impatientListener struct {
	*net.TCPListener
	timeout time.Duration
}

func (l impatientListener) Accept() (net.Conn, error) {
	conn, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	return &impatientConn{conn, l.timeout}, nil
}

// halfCloser is a net.TCPConn without the ReadFrom that would go round Write.
type halfCloser interface {
	net.Conn
	CloseWrite() error
}

type impatientConn struct {
	halfCloser
	timeout time.Duration
}

func (c *impatientConn) Write(p []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(c.timeout)); err != nil {
		return 0, err
	}
	return c.halfCloser.Write(p)
}
