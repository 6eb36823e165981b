package headroomhttp

import (
	"io"
	"net/http"
	"sync/atomic"

	"github.com/headroom/headroom"
)

// pausingBody stops a request's clock while its body is being waited for.
type pausingBody struct {
	body   io.ReadCloser
	permit headroom.Permit
	// expected says that the client sends the body only once asked, and has not sent it all.
	expected atomic.Bool
}

// wrap changes r in place. With a copy, outer middleware would not see the
// pattern that the mux sets, nor the server remove a form's temporary files.
func (b *pausingBody) wrap(r *http.Request, permit headroom.Permit) {
	b.body, b.permit = r.Body, permit
	if r.ProtoMajor == 1 && len(r.Header["Expect"]) > 0 {
		b.expected.Store(true)
	}
	r.Body = b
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
	n, err := b.body.Read(p)
	if err == io.EOF {
		b.expected.Store(false)
	}
	return n, err
}

// Close may read the rest of the body.
func (b *pausingBody) Close() error {
	b.permit.Pause()
	defer b.permit.Resume()
	return b.body.Close()
}
