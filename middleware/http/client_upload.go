package headroomhttp

import (
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/client"
)

// hasStreamedBody reports whether the request has a body that can be read only once.
func hasStreamedBody(r *http.Request) bool {
	return r.Body != nil && r.Body != http.NoBody && r.GetBody == nil
}

func freshBody(r *http.Request) (io.ReadCloser, error) {
	if r.Body == nil || r.GetBody == nil {
		return r.Body, nil
	}
	return r.GetBody()
}

// uploadBody keeps a slow or broken source, such as a proxy's own client, from
// being held against the dependency.
type uploadBody struct {
	io.ReadCloser
	permit headroom.Permit
	// atFault says that a read is blocked or has failed.
	atFault atomic.Bool
	paused  atomic.Int64
}

func (b *uploadBody) Read(p []byte) (int, error) {
	b.atFault.Store(true)
	b.permit.Pause()
	began := time.Now()
	n, err := b.ReadCloser.Read(p)
	b.paused.Add(int64(time.Since(began)))
	b.permit.Resume()
	b.atFault.Store(err != nil && !errors.Is(err, io.EOF))
	return n, err
}

// excuse takes the source's part out of an attempt's result.
func (b *uploadBody) excuse(result client.Result, err error) client.Result {
	if err != nil && b.atFault.Load() {
		return client.Result{Verdict: client.Void}
	}
	result.Paused = time.Duration(b.paused.Load())
	return result
}
