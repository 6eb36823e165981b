package headroomhttp

import (
	"io"
	"net/http"

	"github.com/headroom/headroom"
)

// longUpload is the body length above which a refusal closes an HTTP/1
// connection. To keep it open, the server would first read the body.
const longUpload = 64 << 10

// serverWatchesBody reports whether the server's own request must keep its body.
// When a reply begins, an HTTP/1 server reads and drops the start of any body
// of a type that it does not know: even one that is too long to drop whole, or
// that the client has not been asked for yet.
func serverWatchesBody(r *http.Request) bool {
	return r.ProtoMajor == 1 && r.ContentLength != 0 && (r.ContentLength > longUpload || len(r.Header["Expect"]) > 0)
}

// pausingBody stops a request's clock while its body is being waited for.
type pausingBody struct {
	permit headroom.Permit
	body   io.ReadCloser
}

// wrap changes r in place, as a copy would cost more than the guard does.
func (b *pausingBody) wrap(r *http.Request, permit headroom.Permit) {
	b.permit, b.body, r.Body = permit, r.Body, b
}

// unwrap gives the server its own body back, whose type it checks before it
// reuses the connection.
func (b *pausingBody) unwrap(r *http.Request) {
	if r.Body == b {
		r.Body = b.body
	}
}

func (b *pausingBody) Read(p []byte) (int, error) {
	b.permit.Pause()
	defer b.permit.Resume()
	return b.body.Read(p)
}

// Close may read the rest of the body.
func (b *pausingBody) Close() error {
	b.permit.Pause()
	defer b.permit.Resume()
	return b.body.Close()
}
