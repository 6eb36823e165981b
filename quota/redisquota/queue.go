package redisquota

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// maxBatch keeps one run of the script to about a millisecond.
	maxBatch = 256
	// maxWaiting batches are more than Redis can work off within a timeout.
	maxWaiting = 64
)

// queue lets concurrent operations share round trips. One batch is on its way
// at a time, and what arrives meanwhile forms the next, so nothing waits for a
// batch to fill. Batches leave in the order of their deadlines and each ends by
// its own, which bounds every wait without a timer for each.
type queue struct {
	timeout time.Duration
	// exchange reports whether the operations were answered. It returns when ctx ends.
	exchange func(ctx context.Context, operations []*operation) bool

	// The sender's context serves all batches whose deadlines are close, as
	// starting a timer for each would slow a lone caller.
	ctx      context.Context
	cancel   context.CancelFunc
	deadline time.Time

	mu      sync.Mutex
	sending bool
	closed  bool
	waiting []*batch
	senders sync.WaitGroup
}

type batch struct {
	operations []*operation
	deadline   time.Time
	answered   bool
	done       chan struct{}
}

// do waits for an operation and reports whether it was answered.
func (q *queue) do(o *operation) bool {
	b, first := q.add(o)
	if b == nil {
		return false
	}
	if first {
		// A lone caller makes its own round trip, and saves two goroutine switches.
		q.send(q.next())
		if following := q.next(); following != nil {
			go q.drain(following)
		}
	}
	<-b.done
	return b.answered
}

// start is do without the wait. It reports whether the operation's done will be called.
func (q *queue) start(o *operation) bool {
	b, first := q.add(o)
	if first {
		go q.drain(q.next())
	}
	return b != nil
}

// add returns the operation's batch, or nil if there is no room. If first, the caller must send it.
func (q *queue) add(o *operation) (b *batch, first bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	count := len(q.waiting)
	if q.closed || count == maxWaiting {
		return nil, false
	}
	if count == 0 || len(q.waiting[count-1].operations) == maxBatch {
		q.waiting = append(q.waiting, &batch{deadline: time.Now().Add(q.timeout), done: make(chan struct{})})
	}
	b = q.waiting[len(q.waiting)-1]
	b.operations = append(b.operations, o)
	if first = !q.sending; first {
		q.sending = true
		q.senders.Add(1)
	}
	return b, first
}

// next takes the oldest batch. If there is none, the caller is no longer the sender.
func (q *queue) next() *batch {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 {
		q.sending = false
		q.senders.Done()
		return nil
	}
	b := q.waiting[0]
	q.waiting = slices.Delete(q.waiting, 0, 1)
	return b
}

func (q *queue) drain(b *batch) {
	for ; b != nil; b = q.next() {
		q.send(b)
	}
}

func (q *queue) send(b *batch) {
	if b.deadline.Sub(q.deadline) > q.timeout/16 {
		if q.cancel != nil {
			q.cancel()
		}
		q.deadline = b.deadline
		q.ctx, q.cancel = context.WithDeadline(context.Background(), b.deadline)
	}
	b.answered = q.exchange(q.ctx, b.operations)
	for _, o := range b.operations {
		if o.done != nil {
			o.done(b.answered)
		}
	}
	close(b.done)
}

// close sends what is waiting and takes no more.
func (q *queue) close() {
	q.mu.Lock()
	q.closed = true
	q.mu.Unlock()
	q.senders.Wait()
}
