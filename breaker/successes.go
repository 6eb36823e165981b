package breaker

import (
	"sync/atomic"
	"time"
	"unsafe"
)

const stripeBits = 3

// counter is a count that many CPUs can raise without fighting over one cache line.
type counter [1 << stripeBits]struct {
	_     [56]byte
	count atomic.Int64
}

// add counts one, and reports whether it may be the first since take.
func (c *counter) add() (first bool) {
	// A stack address is the cheapest thing that differs between goroutines.
	var local byte
	stack := uint64(uintptr(unsafe.Pointer(&local))) >> 11
	return c[stack*0x9e3779b97f4a7c15>>(64-stripeBits)].count.Add(1) == 1
}

// take returns the count and sets it back to zero.
func (c *counter) take() (total int64) {
	for i := range c {
		if c[i].count.Load() != 0 {
			total += c[i].count.Swap(0)
		}
	}
	return total
}

func (b *Breaker) countSuccess() {
	if b.successes.add() {
		b.dateSuccesses()
	}
}

// dateSuccesses makes the newest bucket the one of this moment, and has it settled when it ends.
func (b *Breaker) dateSuccesses() {
	if b.window.step == 0 {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	now := b.now()
	b.window.moveTo(now)
	left := b.window.step - now%b.window.step
	if b.stepEnd != nil {
		b.stepEnd.Reset(left)
		return
	}
	b.stepEnd = time.AfterFunc(left, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.settleLocked()
	})
}

func (b *Breaker) settleLocked() {
	if successes := b.successes.take(); successes > 0 {
		b.window.add(successes, false)
		b.streak = streak{}
	}
}
