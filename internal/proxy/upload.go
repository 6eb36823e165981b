package proxy

import (
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// upload is both the body and the writer of a request that has a body. It ends
// a body that stalls, and lets the reply begin while the body is still coming.
type upload struct {
	http.ResponseWriter
	io.ReadCloser
	request *http.Request
	timeout time.Duration
	// complete and broken say how reading ended.
	complete, broken atomic.Bool

	// The transport may read after the handler returns, when the writer must not be used.
	mu    sync.Mutex
	ended bool
}

func watchUpload(w http.ResponseWriter, r *http.Request, timeout time.Duration) *upload {
	u := &upload{ResponseWriter: w, ReadCloser: r.Body, request: r, timeout: timeout}
	r.Body = u
	return u
}

func (u *upload) end() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.ended, u.request.Body = true, u.ReadCloser
}

func (u *upload) Read(p []byte) (int, error) {
	if u.complete.Load() {
		return 0, io.EOF // a deadline would now hit the server's own watch on the connection
	}
	u.setDeadline(time.Now().Add(u.timeout))
	n, err := u.ReadCloser.Read(p)
	if err != nil && err != io.EOF {
		u.broken.Store(true)
		return n, err
	}
	u.setDeadline(time.Time{})
	u.complete.Store(err == io.EOF)
	return n, err
}

func (u *upload) setDeadline(deadline time.Time) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if !u.ended {
		_ = http.NewResponseController(u.ResponseWriter).SetReadDeadline(deadline) // it fails only on a closed connection
	}
}

// WriteHeader gives up an HTTP/1 connection whose body is still coming. To keep
// it, the server would throw away the rest of the body before it replied.
func (u *upload) WriteHeader(status int) {
	if status >= http.StatusOK && u.request.ProtoMajor == 1 && !u.complete.Load() {
		u.Header().Set("Connection", "close")
	}
	u.ResponseWriter.WriteHeader(status)
}

func (u *upload) Unwrap() http.ResponseWriter { return u.ResponseWriter }
