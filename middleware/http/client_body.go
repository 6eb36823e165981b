package headroomhttp

import (
	"errors"
	"io"
	"net/http"
	"sync/atomic"

	"github.com/headroom/headroom"
)

// uploadBody keeps a slow or broken source, such as a proxy's own client, from
// being held against the dependency.
type uploadBody struct {
	io.ReadCloser
	permit headroom.Permit
	// atFault says that a read is blocked or has failed.
	atFault atomic.Bool
}

func (b *uploadBody) Read(p []byte) (int, error) {
	b.atFault.Store(true)
	b.permit.Pause()
	n, err := b.ReadCloser.Read(p)
	b.permit.Resume()
	b.atFault.Store(err != nil && !errors.Is(err, io.EOF))
	return n, err
}

// heldBody finishes a permit when a reply's body ends.
type heldBody struct {
	io.ReadCloser
	permit headroom.Permit
}

func finishWithBody(response *http.Response, permit headroom.Permit) {
	if response.Body == nil || response.Body == http.NoBody {
		permit.Done(nil)
		return
	}
	writer, upgraded := response.Body.(io.Writer)
	response.Body = &heldBody{response.Body, permit}
	if upgraded {
		response.Body = struct {
			io.ReadCloser
			io.Writer
		}{response.Body, writer}
	}
}

func (b *heldBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil {
		b.permit.Done(nil)
	}
	return n, err
}

func (b *heldBody) Close() error {
	defer b.permit.Done(nil)
	return b.ReadCloser.Close()
}
