package rig

import (
	"context"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/headroom/headroom/bench/internal/scenario"
	"github.com/headroom/headroom/internal/pause"
)

const (
	pollLength = 30 * time.Second
	// An upload is 100 KiB in ten seconds.
	uploadChunks, uploadChunk, uploadGap = 100, 1024, 100 * time.Millisecond
)

// servePoll tells the limiter nothing about why it is slow.
func servePoll(w http.ResponseWriter, r *http.Request) {
	if !pause.For(r.Context(), pollLength) {
		w.WriteHeader(http.StatusGatewayTimeout)
	}
}

func serveUpload(w http.ResponseWriter, r *http.Request) {
	if length, _ := io.Copy(io.Discard, r.Body); length != uploadChunks*uploadChunk {
		w.WriteHeader(http.StatusBadRequest)
	}
}

// trickle is the body of a slow upload.
type trickle struct{ sent int }

func (t *trickle) Read(p []byte) (int, error) {
	if t.sent == uploadChunks*uploadChunk {
		return 0, io.EOF
	}
	time.Sleep(uploadGap)
	n := min(len(p), uploadChunk, uploadChunks*uploadChunk-t.sent)
	clear(p[:n])
	t.sent += n
	return n, nil
}

// makeLongCalls runs the scenario's pollers and uploaders, which join one by
// one, and returns the share of their calls that were refused or broken.
func makeLongCalls(ctx context.Context, s scenario.Scenario, address string, start time.Time) (cut scenario.Ratio) {
	ctx, cancel := context.WithDeadline(ctx, start.Add(s.Length()))
	defer cancel()
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: s.Polls + s.Uploads}}
	defer client.CloseIdleConnections()
	var mu sync.Mutex
	var clients sync.WaitGroup
	keepCalling := func(count int, method, path string, body func() io.Reader) {
		for i := range count {
			clients.Go(func() {
				pause.For(ctx, min(s.Calm(), pollLength)*time.Duration(i)/time.Duration(count))
				for ctx.Err() == nil {
					// A call that the end of the run finds open was not cut.
					failed := !call(ctx, client, method, "http://"+address+path, body()) && ctx.Err() == nil
					mu.Lock()
					cut.Count(failed)
					mu.Unlock()
					if failed {
						pause.For(ctx, time.Second)
					}
				}
			})
		}
	}
	keepCalling(s.Polls, http.MethodGet, "/poll", func() io.Reader { return nil })
	keepCalling(s.Uploads, http.MethodPost, "/upload", func() io.Reader { return &trickle{} })
	clients.Wait()
	return cut
}

func call(ctx context.Context, client *http.Client, method, url string, body io.Reader) (succeeded bool) {
	request, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return false
	}
	reply, err := client.Do(request)
	if err != nil {
		return false
	}
	defer reply.Body.Close()
	return reply.StatusCode == http.StatusOK
}
