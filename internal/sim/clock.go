package sim

import (
	"math"
	"time"
)

// timeline is a binary heap of what happens next. It is typed, because
// container/heap would allocate for each of millions of events.
type timeline struct {
	now    float64
	events []event
}

type event struct {
	at     float64
	action func()
}

func (t *timeline) after(delay float64, action func()) {
	e := event{t.now + delay, action}
	t.events = append(t.events, e)
	i := len(t.events) - 1
	for ; i > 0 && t.events[(i-1)/2].at > e.at; i = (i - 1) / 2 {
		t.events[i] = t.events[(i-1)/2]
	}
	t.events[i] = e
}

func (t *timeline) step() {
	first, last := t.events[0], t.events[len(t.events)-1]
	t.events = t.events[:len(t.events)-1]
	i := 0
	for child := 1; child < len(t.events); i, child = child, 2*child+1 {
		if child+1 < len(t.events) && t.events[child+1].at < t.events[child].at {
			child++
		}
		if t.events[child].at >= last.at {
			break
		}
		t.events[i] = t.events[child]
	}
	if i < len(t.events) {
		t.events[i] = last
	}
	t.now = first.at
	first.action()
}

// clock is one instance's view of the timeline.
type clock struct {
	*timeline
	wallOffset float64
}

func nanoseconds(seconds float64) int64 { return int64(math.Round(seconds * 1e9)) }

func (c clock) Now() time.Duration { return time.Duration(nanoseconds(c.now)) }
func (c clock) Wall() time.Time    { return time.Unix(0, nanoseconds(c.now+c.wallOffset)) }

func (c clock) After(delay time.Duration, wake func()) func() bool {
	c.after(delay.Seconds(), wake)
	return func() bool { return false }
}
