package load

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"syscall"
	"time"
)

// inlineWrite is the most that an idle socket is sure to take without blocking.
const inlineWrite = 4 << 10

// HTTP is a Sender for HTTP/1.1. It keeps connections alive, opens one whenever
// none is idle, and reuses the newest first, so that a few stay hot.
type HTTP struct {
	address  string
	requests []rendered
	dial     func(ctx context.Context, network, address string) (net.Conn, error)

	closed     context.Context
	close      context.CancelFunc
	goroutines sync.WaitGroup

	mu   sync.Mutex
	idle []*connection
}

type rendered struct {
	request *http.Request
	wire    []byte
}

// connection has one goroutine, which reads its replies. Its other fields are under HTTP.mu.
type connection struct {
	net.Conn
	call Call
	busy bool
}

// NewHTTP returns a sender of the given requests, whose bodies it consumes. All
// go to the first one's host. tlsConfig may be nil. Call Close when done.
func NewHTTP(tlsConfig *tls.Config, requests ...*http.Request) (*HTTP, error) {
	target := requests[0].URL
	// Keep-alive probes would cost four system calls on each new connection.
	dialer := &net.Dialer{KeepAlive: -1}
	h := &HTTP{dial: dialer.DialContext, address: net.JoinHostPort(target.Hostname(), cmp.Or(target.Port(), "80"))}
	if target.Scheme == "https" {
		h.dial = (&tls.Dialer{NetDialer: dialer, Config: tlsConfig}).DialContext
		h.address = net.JoinHostPort(target.Hostname(), cmp.Or(target.Port(), "443"))
	}
	for _, request := range requests {
		var wire bytes.Buffer
		if err := request.Write(&wire); err != nil {
			return nil, fmt.Errorf("render the request: %w", err)
		}
		h.requests = append(h.requests, rendered{request, wire.Bytes()})
	}
	h.closed, h.close = context.WithCancel(context.Background())
	return h, nil
}

// Close hangs up on every connection and waits for their goroutines. Calls in flight fail.
func (h *HTTP) Close() {
	h.mu.Lock()
	h.close()
	h.mu.Unlock()
	h.goroutines.Wait()
}

// spawn starts a goroutine that Close waits for, unless Close has been called.
func (h *HTTP) spawn(task func()) (started bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if started = h.closed.Err() == nil; started {
		h.goroutines.Go(task)
	}
	return started
}

func (h *HTTP) sendOnNewConnection(call Call) {
	if !h.spawn(func() { h.connect(call) }) {
		call.Finish(Failed, 0, net.ErrClosed)
	}
}

// Send implements Sender.
func (h *HTTP) Send(call Call) {
	h.mu.Lock()
	if len(h.idle) == 0 {
		h.mu.Unlock()
		h.sendOnNewConnection(call)
		return
	}
	c := h.idle[len(h.idle)-1]
	h.idle = h.idle[:len(h.idle)-1]
	c.call, c.busy = call, true
	h.mu.Unlock()
	h.write(c, call)
}

// write leaves its errors to the reader, which meets the same broken connection or deadline.
func (h *HTTP) write(c *connection, call Call) {
	_ = c.SetDeadline(call.Deadline())
	if wire := h.requests[call.Kind].wire; len(wire) <= inlineWrite {
		_, _ = c.Write(wire)
	} else {
		h.spawn(func() { _, _ = c.Write(wire) })
	}
}

// connect sends call on a new connection and reads replies for as long as that lasts.
func (h *HTTP) connect(call Call) {
	ctx, cancel := context.WithDeadline(h.closed, call.Deadline())
	conn, err := h.dial(ctx, "tcp", h.address)
	cancel()
	if err != nil {
		call.Finish(outcomeOfError(err), 0, err)
		return
	}
	defer hangUp(conn)
	defer context.AfterFunc(h.closed, func() { hangUp(conn) })()
	c := &connection{Conn: Lean(conn), call: call, busy: true}
	h.write(c, call)
	reader := bufio.NewReader(c.Conn)
	for reused := false; h.receive(c, reader, reused); {
		reused = true
	}
}

// receive finishes the connection's next call, and reports whether it can carry another.
func (h *HTTP) receive(c *connection, reader *bufio.Reader, reused bool) bool {
	_, err := reader.Peek(1)
	call, busy := h.claim(c)
	if !busy {
		return false
	}
	request := h.requests[call.Kind].request
	if err != nil {
		// A server may close an idle connection just as it is reused. Only a read is safe to repeat.
		if reused && outcomeOfError(err) == Failed && (request.Method == http.MethodGet || request.Method == http.MethodHead) {
			h.sendOnNewConnection(call)
		} else {
			call.Finish(outcomeOfError(err), 0, err)
		}
		return false
	}
	status, reusable, err := readReply(reader, request)
	if err != nil {
		call.Finish(outcomeOfError(err), 0, err)
		return false
	}
	if reusable {
		_ = c.SetReadDeadline(time.Time{})
		h.mu.Lock()
		c.busy = false
		h.idle = append(h.idle, c)
		h.mu.Unlock()
	}
	call.Finish(outcomeOfStatus(status), status, nil)
	return reusable
}

// claim returns the call of a connection that has become readable. If it has
// none, the server closed it or spoke unasked, and it leaves the idle list.
func (h *HTTP) claim(c *connection) (call Call, busy bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !c.busy {
		i := slices.Index(h.idle, c)
		h.idle = slices.Delete(h.idle, i, i+1)
	}
	return c.call, c.busy
}

func readReply(reader *bufio.Reader, request *http.Request) (status int, reusable bool, err error) {
	for {
		reply, err := http.ReadResponse(reader, request)
		if err != nil {
			return 0, false, err
		}
		_, err = io.Copy(io.Discard, reply.Body)
		if err = cmp.Or(err, reply.Body.Close()); err != nil || reply.StatusCode >= http.StatusOK {
			return reply.StatusCode, !reply.Close && !request.Close, err
		}
	}
}

// hangUp resets the connection, which frees its port at once. An orderly close
// would hold the port for a minute, and a long overload would use them all up.
func hangUp(conn net.Conn) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	_ = conn.Close()
}

func outcomeOfStatus(status int) Outcome {
	switch {
	case status < http.StatusMultipleChoices:
		return Succeeded
	case status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable:
		return Refused
	}
	return Failed
}

func outcomeOfError(err error) Outcome {
	if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.EADDRNOTAVAIL) {
		return Unsent
	}
	if netError, ok := errors.AsType[net.Error](err); ok && netError.Timeout() {
		return TimedOut
	}
	return Failed
}
