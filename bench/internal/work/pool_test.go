package work

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestPoolServesInOrderThroughAShrinkAndAGrowth(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, start := NewPool(2), time.Now()
		ended := make([]int, 6)
		var holders sync.WaitGroup
		for i := range ended {
			patience := time.Hour
			if i == 2 {
				patience = 3 * time.Second
			}
			holders.Go(func() {
				ctx, cancel := context.WithTimeout(t.Context(), patience)
				defer cancel()
				pool.Hold(ctx, 10*time.Second)
				ended[i] = int(time.Since(start).Seconds())
			})
			synctest.Wait()
		}
		pool.Resize(1)
		time.Sleep(15 * time.Second)
		pool.Resize(2)
		holders.Wait()
		if want := []int{10, 10, 3, 20, 25, 30}; !slices.Equal(ended, want) || pool.Used() != 50*time.Second {
			t.Errorf("ended at %v having used %v, want %v and 50s", ended, pool.Used(), want)
		}
	})
}
