package proxy

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"runtime"
	"testing"
)

// BenchmarkHealthy has 32 clients fetch through each proxy. "bare" is
// NewSingleHostReverseProxy with enough idle connections; "pooled" also reuses its buffers.
func BenchmarkHealthy(b *testing.B) {
	for size, length := range map[string]int{"100B": 100, "100kB": 100_000} {
		body := make([]byte, length)
		upstream := upstreamOf(b, func(w http.ResponseWriter, _ *http.Request) { w.Write(body) })
		bare := func(pool httputil.BufferPool) string {
			target, _ := url.Parse(upstream)
			reverse := httputil.NewSingleHostReverseProxy(target)
			reverse.Transport, reverse.BufferPool = &http.Transport{MaxIdleConnsPerHost: idleConnections}, pool
			server := httptest.NewServer(reverse)
			b.Cleanup(server.Close)
			return server.URL
		}
		for name, front := range map[string]string{"bare": bare(nil), "pooled": bare(new(bufferPool)), "headroom": "http://" + start(b, upstream, patient).address} {
			b.Run(size+"/"+name, func(b *testing.B) { fetchAll(b, front+"/users/42") })
		}
	}
}

func fetchAll(b *testing.B, target string) {
	caller := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: idleConnections}}
	defer caller.CloseIdleConnections()
	b.SetParallelism(32 / runtime.GOMAXPROCS(0))
	b.RunParallel(func(turns *testing.PB) {
		for turns.Next() {
			response, err := caller.Get(target)
			if err != nil || response.StatusCode != 200 {
				b.Error("a request failed or was refused:", err)
				return
			}
			io.Copy(io.Discard, response.Body)
			response.Body.Close()
		}
	})
}
