package work

import (
	"context"
	"sync"
	"time"
)

const maxSlots = 1 << 20

// Pool is a first-in, first-out semaphore whose waiters leave when cancelled,
// like a database's pool of connections. Its size can change while in use.
type Pool struct {
	free chan struct{}

	mu    sync.Mutex
	slots int
	// surplus is how many held slots vanish on release, after a shrink.
	surplus int
	used    time.Duration
}

// NewPool returns a pool of the given size.
func NewPool(slots int) *Pool {
	p := &Pool{free: make(chan struct{}, maxSlots)}
	p.Resize(slots)
	return p
}

// Hold waits for a slot and keeps it for the whole duration.
func (p *Pool) Hold(ctx context.Context, duration time.Duration) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case <-p.free:
	case <-ctx.Done():
		return ctx.Err()
	}
	taken := time.Now()
	time.Sleep(duration)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.used += time.Since(taken)
	p.releaseLocked()
	return nil
}

// Used returns the slot time of all finished holds.
func (p *Pool) Used() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.used
}

// Resize changes the number of slots. No holder is interrupted.
func (p *Pool) Resize(slots int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for ; p.slots < slots; p.slots++ {
		p.releaseLocked()
	}
	for ; p.slots > slots; p.slots-- {
		select {
		case <-p.free:
		default:
			p.surplus++
		}
	}
}

func (p *Pool) releaseLocked() {
	if p.surplus > 0 {
		p.surplus--
		return
	}
	p.free <- struct{}{}
}
