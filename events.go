package headroom

import (
	"slices"
	"sync"
	"time"
)

const (
	keptEvents         = 128
	subscriptionBuffer = 256
)

// Subscribe returns the events from now on. The channel is closed by stop or by
// Close. A reader that falls 256 events behind misses some, which shows as a
// gap in Event.Sequence; it never delays a request.
func (g *Guard) Subscribe() (events <-chan Event, stop func()) { return g.events.subscribe() }

// Publish adds an event to the guard's stream and fills in its sequence and
// time. It never blocks. Rules, breakers and levels report through it.
func (g *Guard) Publish(event Event) { g.events.publish(event) }

type eventHub struct {
	mu          sync.Mutex
	closed      bool
	sequence    uint64
	kept        []Event // a ring, once it is full
	subscribers []chan Event
}

func (h *eventHub) publish(event Event) {
	h.mu.Lock()
	defer h.mu.Unlock()
	position := h.sequence % keptEvents
	h.sequence++
	event.Sequence, event.Time = h.sequence, time.Now()
	if len(h.kept) < keptEvents {
		h.kept = append(h.kept, event)
	} else {
		h.kept[position] = event
	}
	for _, subscriber := range h.subscribers {
		select {
		case subscriber <- event:
		default:
		}
	}
}

func (h *eventHub) latest() []Event {
	h.mu.Lock()
	defer h.mu.Unlock()
	oldest := h.sequence % keptEvents
	return slices.Concat(h.kept[oldest:], h.kept[:oldest])
}

func (h *eventHub) subscribe() (<-chan Event, func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	subscriber := make(chan Event, subscriptionBuffer)
	if h.closed {
		close(subscriber)
	} else {
		h.subscribers = append(h.subscribers, subscriber)
	}
	return subscriber, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if i := slices.Index(h.subscribers, subscriber); i >= 0 {
			h.subscribers = slices.Delete(h.subscribers, i, i+1)
			close(subscriber)
		}
	}
}

func (h *eventHub) close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, subscriber := range h.subscribers {
		close(subscriber)
	}
	h.closed, h.subscribers = true, nil
}
