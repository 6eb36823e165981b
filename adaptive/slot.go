package adaptive

import (
	"container/heap"
	"time"

	"github.com/headroom/headroom/admit"
)

// Manner is how a request is treated when its cap is full.
type Manner uint8

const (
	// Refusable requests wait briefly, newest first, and may be refused.
	Refusable Manner = iota
	// Paced requests wait their turn, first in, first out, and are never refused.
	Paced
	// Worker requests are Paced, under a cap that starts small and is never lifted.
	Worker
)

// Slot is the caller's memory for one request, so that the gate allocates none.
// The zero value is ready; call Reset before using it again. Calls on one Slot must not overlap.
type Slot struct {
	route    *route
	shadowed *admit.Refusal
	// timed says that the request took the gate's lock, which guards timing.
	timed bool
	timing
	wake   chan error
	onWake func(error)
}

type timing struct {
	stage    stage
	manner   Manner
	priority admit.Priority
	// overdue is set once the request has run past its route's slow mark.
	overdue bool
	// surging is set until a request of a surge has been counted in it.
	surging bool
	// passed is set once a later request has been quick, and overtaken if it then still runs half as long again.
	passed, overtaken bool
	inDip             bool
	// pooled makes it a witness for the suspicion that routes share.
	pooled bool
	// stands is how many requests it stands for, itself included, when only some are timed.
	stands        int
	start, waited float64

	due         float64
	agendaPlace int // 1 + its index, or 0

	rank      int // among the gate's first requests, or 0
	lesson    tag
	inflation float64 // how much longer than their baselines its group's requests took
	cohort    tag
	assumed   float64 // the baseline that cohort holds it to

	pauses   int
	pausedAt float64

	tenant     uint64
	charge     float64
	expiry     admit.Reason
	line       *line
	prev, next *Slot
	refusal    *admit.Refusal
	notify     func(error)
}

type stage uint8

const (
	unmeasured stage = iota // admitted, with no slot and no sample to give
	waiting
	running    // holds a slot
	parked     // paused for so long that it gave its slot up
	writtenOff // so much older than those around it that it no longer counts
)

// Reset readies the slot for another request.
func (s *Slot) Reset() {
	s.route, s.shadowed = nil, nil
	if s.timed {
		s.timed, s.timing = false, timing{}
	}
}

// Waited returns how long the request waited for its decision.
func (s *Slot) Waited() time.Duration { return duration(s.waited) }

// Shadowed returns the refusal that was counted for this request and not enforced, or nil.
func (s *Slot) Shadowed() *admit.Refusal { return s.shadowed }

func (s *Slot) verdict() error {
	if s.refusal != nil {
		return s.refusal
	}
	return nil
}

// age is the time that the request has run, less its pauses.
func (s *Slot) age(now float64) float64 {
	if s.pauses > 0 {
		now = s.pausedAt
	}
	return now - s.start
}

// agenda holds the slots that need attention at some time, soonest first.
type agenda []*Slot

func (a agenda) Len() int           { return len(a) }
func (a agenda) Less(i, j int) bool { return a[i].due < a[j].due }

func (a agenda) Swap(i, j int) {
	a[i], a[j] = a[j], a[i]
	a[i].agendaPlace, a[j].agendaPlace = i+1, j+1
}

func (a *agenda) Push(item any) {
	s, _ := item.(*Slot)
	*a = append(*a, s)
	s.agendaPlace = len(*a)
}

func (a *agenda) Pop() any {
	last := len(*a) - 1
	s := (*a)[last]
	(*a)[last], s.agendaPlace = nil, 0
	*a = (*a)[:last]
	return s
}

func (a *agenda) set(s *Slot, due float64) {
	s.due = due
	if s.agendaPlace == 0 {
		heap.Push(a, s)
	} else {
		heap.Fix(a, s.agendaPlace-1)
	}
}

func (a *agenda) drop(s *Slot) {
	if s.agendaPlace != 0 {
		heap.Remove(a, s.agendaPlace-1)
	}
}
