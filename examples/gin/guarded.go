package main

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/headroom/headroom"
	headroomhttp "github.com/headroom/headroom/middleware/http"
)

type ginKey struct{}

// guarded is headroomhttp.Middleware as gin middleware. Copy this file as it is.
func guarded(guard *headroom.Guard, options ...headroomhttp.Option) gin.HandlerFunc {
	options = append([]headroomhttp.Option{headroomhttp.WithRoute(routeOf)}, options...)
	handler := headroomhttp.Middleware(guard, options...)(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c := ginContext(r)
		original := c.Writer
		defer func() { c.Writer = original }()
		c.Request, c.Writer = r, guardedWriter{original, w}
		c.Next()
		if !original.Written() {
			w.WriteHeader(original.Status()) // gin sets its 404 and 405 without the writer
		}
	}))
	return func(c *gin.Context) {
		// The server removes an upload's files only if they are on its own request.
		defer func(original *http.Request) { original.MultipartForm = c.Request.MultipartForm }(c.Request)
		handler.ServeHTTP(c.Writer, c.Request.WithContext(context.WithValue(c.Request.Context(), ginKey{}, c)))
		c.Abort() // if the request was refused, its handlers are still to run
	}
}

func ginContext(r *http.Request) *gin.Context { return r.Context().Value(ginKey{}).(*gin.Context) }

func routeOf(r *http.Request) string {
	if path := ginContext(r).FullPath(); path != "" {
		return r.Method + " " + path
	}
	return "unmatched"
}

// guardedWriter sends gin's writes through the guard's writer, which so learns
// of the status, of a slow reader and of a stream.
type guardedWriter struct {
	gin.ResponseWriter
	guard http.ResponseWriter
}

func (w guardedWriter) Unwrap() http.ResponseWriter       { return w.guard }
func (w guardedWriter) Write(p []byte) (int, error)       { return w.begin().Write(p) }
func (w guardedWriter) WriteString(s string) (int, error) { return io.WriteString(w.begin(), s) }
func (w guardedWriter) WriteHeaderNow()                   { w.begin(); w.ResponseWriter.WriteHeaderNow() }
func (w guardedWriter) Flush()                            { _ = http.NewResponseController(w.begin()).Flush() }

func (w guardedWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return http.NewResponseController(w.guard).Hijack()
}

// begin tells the guard the status, which gin may change until the first write.
func (w guardedWriter) begin() http.ResponseWriter {
	if !w.Written() {
		w.guard.WriteHeader(w.Status())
	}
	return w.guard
}
