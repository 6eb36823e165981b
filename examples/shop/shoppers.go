package main

import (
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// shoppers are made-up visitors. One in ten buys.
type shoppers struct{ mood atomic.Int32 }

// rush is the mood that is not calm.
const rush = 1

func (s *shoppers) visit(ctx context.Context, shopURL string) {
	browser := &http.Client{Transport: newTransport(), Timeout: 2 * time.Second}
	var visits sync.WaitGroup
	defer visits.Wait()
	for next := time.Now(); ctx.Err() == nil; time.Sleep(time.Until(next)) {
		perSecond, method, path := 60.0, http.MethodGet, "/shop/items/"
		if s.mood.Load() == rush {
			perSecond = 1000
		}
		if rand.N(10) == 0 {
			method, path = http.MethodPost, "/shop/orders/"
		}
		next = next.Add(time.Duration(rand.ExpFloat64() / perSecond * float64(time.Second)))
		if now := time.Now(); now.Sub(next) > time.Second {
			next = now // the machine slept
		}
		visits.Go(func() {
			item := []string{"teapot", "kettle", "mug"}[rand.N(3)]
			request, _ := http.NewRequestWithContext(ctx, method, shopURL+path+item, nil)
			if response, err := browser.Do(request); err == nil {
				_, _ = io.Copy(io.Discard, response.Body)
				_ = response.Body.Close()
			}
		})
	}
}
