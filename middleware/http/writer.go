package headroomhttp

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"

	"github.com/headroom/headroom"
)

const (
	// bufferedReply is how much net/http buffers, so that a write cannot block.
	bufferedReply = 2 << 10
	// download is the length at which a reply counts as a stream: from there on,
	// its duration tells of its size and not of load.
	download = 1 << 20
)

// replyWriter records a reply's status and keeps the time spent on the client
// out of the request's latency.
type replyWriter struct {
	http.ResponseWriter
	permit  headroom.Permit
	body    pausingBody
	written int64
	// detached is atomic because Detach may be called from any goroutine.
	detached atomic.Bool
	status   int16 // 0 until the header is final
	refused  bool  // by WriteRefusal
	grpc     bool
}

func (w *replyWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *replyWriter) WriteHeader(status int) {
	if status >= http.StatusOK || status == http.StatusSwitchingProtocols {
		w.commit(status)
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *replyWriter) Write(p []byte) (int, error) {
	if w.mayBlock(len(p)) {
		w.permit.Pause()
		defer w.permit.Resume()
	}
	return w.ResponseWriter.Write(p)
}

func (w *replyWriter) WriteString(s string) (int, error) {
	if w.mayBlock(len(s)) {
		w.permit.Pause()
		defer w.permit.Resume()
	}
	return io.WriteString(w.ResponseWriter, s)
}

// ReadFrom keeps the server's sendfile path for files. Waiting for any other
// source, such as a dependency's reply, stays on the request's clock.
func (w *replyWriter) ReadFrom(source io.Reader) (int64, error) {
	w.permit.Pause()
	defer w.permit.Resume()
	if !isFile(source) {
		source = timedSource{source, w}
	} else {
		w.commit(http.StatusOK)
	}
	return io.Copy(w.ResponseWriter, source)
}

func (w *replyWriter) Flush() { _ = w.FlushError() }

func (w *replyWriter) FlushError() error {
	w.commit(http.StatusOK)
	w.becomeStream()
	return http.NewResponseController(w.ResponseWriter).Flush()
}

// CloseNotify is for routers, such as gin, that still assert it.
func (w *replyWriter) CloseNotify() <-chan bool {
	if notifier, ok := w.ResponseWriter.(interface{ CloseNotify() <-chan bool }); ok {
		return notifier.CloseNotify()
	}
	return nil
}

// commit records the reply's status, unless it has one.
func (w *replyWriter) commit(status int) {
	if w.status == 0 {
		w.status = int16(status)
	}
}

// mayBlock counts a write that is about to happen.
func (w *replyWriter) mayBlock(length int) bool {
	if w.written == 0 {
		w.commit(http.StatusOK)
		if isEventStream(w.Header()) {
			w.becomeStream()
		}
	}
	if w.written += int64(length); w.written > download {
		w.becomeStream()
	}
	return w.written > bufferedReply && !w.detached.Load()
}

// becomeStream gives the slot back. How soon an error began is no latency
// sample, so a failed reply is paused instead, and keeps its outcome's evidence.
func (w *replyWriter) becomeStream() {
	switch {
	case w.detached.Load():
	case succeeded(w.loadStatus()):
		w.detach()
	default:
		w.detached.Store(true)
		w.permit.Pause()
	}
}

func (w *replyWriter) detach() {
	w.detached.Store(true)
	w.permit.Detach()
}

// loadStatus is the reply's status so far, or for a gRPC call the one that its code stands for.
func (w *replyWriter) loadStatus() int {
	switch {
	case w.status != 0 && w.status != http.StatusOK:
		return int(w.status)
	case w.grpc:
		return grpcReplyStatus(w.Header())
	}
	return http.StatusOK
}

// hijackWriter is the writer on HTTP/1, the only version that can be hijacked.
type hijackWriter struct{ *replyWriter }

func (w hijackWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err == nil {
		w.commit(http.StatusSwitchingProtocols)
		w.becomeStream()
	}
	return conn, buffers, err
}

// timedSource runs the request's clock while it is read, inside a paused copy.
type timedSource struct {
	source io.Reader
	reply  *replyWriter
}

func (s timedSource) Read(p []byte) (int, error) {
	s.reply.permit.Resume()
	defer s.reply.permit.Pause()
	n, err := s.source.Read(p)
	if n > 0 {
		s.reply.mayBlock(n)
	}
	return n, err
}

// isFile knows a file by its methods, because io.Copy hands over a wrapper of an *os.File.
func isFile(source io.Reader) bool {
	if limited, ok := source.(*io.LimitedReader); ok {
		source = limited.R
	}
	file, ok := source.(interface{ Stat() (os.FileInfo, error) })
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode().IsRegular()
}

func isEventStream(header http.Header) bool {
	return strings.HasPrefix(firstValue(header, "Content-Type"), "text/event-stream")
}

// firstValue is Header.Get for a name that is already canonical.
func firstValue(header http.Header, name string) string {
	if values := header[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}
