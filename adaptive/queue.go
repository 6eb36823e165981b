package adaptive

import (
	"cmp"
	"container/heap"
	"maps"
	"slices"

	"github.com/headroom/headroom/admit"
)

const (
	// tenantBurst is how many requests a tenant that has been quiet may put ahead of the busy ones.
	tenantBurst = 8
	// keptLines is how many tenants with nobody waiting a lane remembers.
	keptLines = 1024
)

// queue holds the requests over a cap. Higher priorities go first. Within one,
// tenants take turns in proportion to slot time, and a tenant's newest request
// goes first, because under overload the old ones are late already.
type queue struct {
	lanes           [3]lane // lowest priority first
	size, refusable int
}

type lane struct {
	lines  map[uint64]*line
	active lineHeap
	// clock is the slot time that a tenant who always waits has had.
	clock float64
	// patient holds the Paced and Worker requests. They alternate with the others.
	patient     line
	patientNext bool
}

// line is one tenant's waiters, as a list through Slot.prev and next.
type line struct {
	oldest, newest *Slot
	// served is the slot time that the tenant has had, and queued what it waits for.
	served, queued float64
	place          int
}

func (l *line) push(s *Slot) {
	s.line, s.prev, s.next = l, l.newest, nil
	if l.newest == nil {
		l.oldest = s
	} else {
		l.newest.next = s
	}
	l.newest = s
	l.queued += s.charge
}

func (l *line) remove(s *Slot) {
	if s.prev == nil {
		l.oldest = s.next
	} else {
		s.prev.next = s.next
	}
	if s.next == nil {
		l.newest = s.prev
	} else {
		s.next.prev = s.prev
	}
	s.line, s.prev, s.next = nil, nil, nil
	l.queued -= s.charge
}

func (q *queue) lane(s *Slot) *lane { return &q.lanes[s.priority-admit.Sheddable] }

func (q *queue) add(s *Slot) {
	ln := q.lane(s)
	q.size++
	if s.manner != Refusable {
		ln.patient.push(s)
		return
	}
	q.refusable++
	l := ln.lineOf(s.tenant)
	l.push(s)
	if l.oldest == s {
		l.served, l.queued = max(l.served, ln.clock-tenantBurst), s.charge
		heap.Push(&ln.active, l)
	} else {
		heap.Fix(&ln.active, l.place)
	}
}

func (ln *lane) lineOf(tenant uint64) *line {
	l := ln.lines[tenant]
	if l != nil {
		return l
	}
	if ln.lines == nil {
		ln.lines = map[uint64]*line{}
	} else if len(ln.lines) >= 2*len(ln.active)+keptLines {
		maps.DeleteFunc(ln.lines, func(_ uint64, l *line) bool { return l.oldest == nil })
	}
	l = &line{served: ln.clock - tenantBurst}
	ln.lines[tenant] = l
	return l
}

func (q *queue) remove(s *Slot) {
	ln, l := q.lane(s), s.line
	l.remove(s)
	q.size--
	if s.manner != Refusable {
		return
	}
	q.refusable--
	if l.oldest == nil {
		heap.Remove(&ln.active, l.place)
	} else {
		heap.Fix(&ln.active, l.place)
	}
}

// first returns the waiter to admit next. The queue must not be empty.
func (q *queue) first() *Slot {
	for i := len(q.lanes) - 1; ; i-- {
		ln := &q.lanes[i]
		if ln.patient.oldest != nil && (ln.patientNext || len(ln.active) == 0) {
			return ln.patient.oldest
		}
		if len(ln.active) > 0 {
			return ln.active[0].newest
		}
	}
}

// isUnderShare reports whether a waiter's tenant has had less than those who always wait.
func (q *queue) isUnderShare(s *Slot) bool { return s.line.served+s.line.queued < q.lane(s).clock }

// charge books a waiter's slot time to its tenant. Removing the waiter must follow.
func (q *queue) charge(s *Slot) {
	ln := q.lane(s)
	if ln.patientNext = s.manner == Refusable; ln.patientNext {
		ln.clock = max(ln.clock, s.line.served)
		s.line.served += s.charge
	}
}

// last returns the waiter to refuse first: the oldest of the tenant who has had
// and wants the most, in the lowest priority. There must be a refusable one.
func (q *queue) last() *Slot {
	// Among very many tenants, a sample of the heap's leaves is as good as all.
	const considered = 64
	for i := 0; ; i++ {
		if active := q.lanes[i].active; len(active) > 0 {
			return slices.MaxFunc(active[max(len(active)-considered, 0):], func(a, b *line) int {
				return cmp.Or(cmp.Compare(a.served+a.queued, b.served+b.queued), cmp.Compare(b.oldest.start, a.oldest.start))
			}).oldest
		}
	}
}

// waiters lists everyone, each line's oldest first.
func (q *queue) waiters() []*Slot {
	all := make([]*Slot, 0, q.size)
	for i := range q.lanes {
		ln := &q.lanes[i]
		for _, l := range append([]*line{&ln.patient}, ln.active...) {
			for s := l.oldest; s != nil; s = s.next {
				all = append(all, s)
			}
		}
	}
	return all
}

// lineHeap has the least served tenant on top; of equals, the one who came last.
type lineHeap []*line

func (h lineHeap) Len() int { return len(h) }

func (h lineHeap) Less(i, j int) bool {
	if h[i].served != h[j].served {
		return h[i].served < h[j].served
	}
	return h[i].newest.start > h[j].newest.start
}

func (h lineHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].place, h[j].place = i, j
}

func (h *lineHeap) Push(item any) {
	l, _ := item.(*line)
	l.place = len(*h)
	*h = append(*h, l)
}

func (h *lineHeap) Pop() any {
	last := len(*h) - 1
	l := (*h)[last]
	(*h)[last] = nil
	*h = (*h)[:last]
	return l
}
