package quota

import (
	"hash/maphash"
	"sync"
	"sync/atomic"

	"github.com/headroom/headroom/admit"
)

// flights counts the calls in flight by a token: the hash of their key, or 0
// for the empty key, which needs no lock. A count goes when it reaches zero, so
// the calls in flight bound the memory and no count is ever evicted.
type flights struct {
	seed    maphash.Seed
	unkeyed atomic.Int64

	mu    sync.Mutex
	keyed map[int64]int
}

func (f *flights) token(key string) int64 { return int64(maphash.String(f.seed, key) | 1) }

func (f *flights) enter(key string, limit int) (token int64, ok bool) {
	for key == "" {
		count := f.unkeyed.Load()
		if room := count < int64(limit); !room || f.unkeyed.CompareAndSwap(count, count+1) {
			return 0, room
		}
	}
	token = f.token(key)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.keyed[token] >= limit {
		return 0, false
	}
	if f.keyed == nil {
		f.keyed = map[int64]int{}
	}
	f.keyed[token]++
	return token, true
}

func (f *flights) leave(token int64) {
	if token == 0 {
		f.unkeyed.Add(-1)
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if count := f.keyed[token]; count > 1 {
		f.keyed[token] = count - 1
	} else {
		delete(f.keyed, token)
	}
}

func (f *flights) count(key string) int {
	if key == "" {
		return int(f.unkeyed.Load())
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.keyed[f.token(key)]
}

func (f *flights) Refund(token, _ int64)                { f.leave(token) }
func (f *flights) Release(token int64, _ admit.Outcome) { f.leave(token) }
