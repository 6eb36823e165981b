package headroomhttp

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/headroom/headroom/client"
)

// replyBody ends a call when its reply's body does.
type replyBody struct {
	io.ReadCloser
	ctx      context.Context //nolint:containedctx // the request's, which also rules the body
	stream   *client.Stream
	classify func(*http.Response, error) client.Result
	upload   *uploadBody // or nil
	began    time.Time
}

// upgradedBody is the body of a 101 reply, which is the connection.
type upgradedBody struct {
	*replyBody
	connection io.Writer
}

func (t *transport) followBody(ctx context.Context, response *http.Response, upload *uploadBody, stream *client.Stream) {
	connection, upgraded := response.Body.(io.Writer)
	if upgraded || isEventStream(response.Header) {
		stream.Answer(ctx, client.Result{Verdict: client.Succeeded}) // silence is no fault in these
	}
	body := &replyBody{response.Body, ctx, stream, t.classify, upload, time.Now()}
	if response.Body = body; upgraded {
		response.Body = upgradedBody{body, connection}
	}
}

func (b *replyBody) Read(p []byte) (int, error) {
	readBegan := time.Since(b.began)
	n, err := b.ReadCloser.Read(p)
	if err != nil {
		b.stream.End(b.ctx, b.resultOf(err, readBegan))
	}
	return n, err
}

// resultOf blames the dependency for a broken body, and for one that was silent
// for most of the time that it was given. A slow reader or a long download is no fault.
func (b *replyBody) resultOf(err error, readBegan time.Duration) client.Result {
	if errors.Is(err, io.EOF) || b.upload != nil && b.upload.atFault.Load() || client.Expired(b.ctx) && readBegan > time.Since(b.began)/2 {
		return client.Result{Verdict: client.Succeeded}
	}
	return b.classify(nil, err)
}

func (b *replyBody) Close() error {
	b.stream.End(b.ctx, client.Result{Verdict: client.Succeeded})
	return b.ReadCloser.Close()
}

func (b upgradedBody) Write(p []byte) (int, error) { return b.connection.Write(p) }

// CloseWrite lets httputil.ReverseProxy pass on a half close.
func (b upgradedBody) CloseWrite() error {
	if connection, ok := b.connection.(interface{ CloseWrite() error }); ok {
		return connection.CloseWrite()
	}
	return http.ErrNotSupported
}

// discard closes the body of a reply that a retry replaces. Reading it to the end
// saves the connection, but a sick server may never finish it.
func discard(body io.ReadCloser) {
	const longest, patience = 16 << 10, 5 * time.Millisecond
	cutOff := time.AfterFunc(patience, func() { _ = body.Close() })
	_, _ = io.CopyN(io.Discard, body, longest)
	if cutOff.Stop() {
		_ = body.Close()
	}
}
