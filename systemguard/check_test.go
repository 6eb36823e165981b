package systemguard

import (
	"context"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/headroom/headroom/admit"
)

// hold asks for up to n normal requests at once, and returns those admitted and the signal that refused the next.
func hold(m *Monitor, n int) (held []*admit.Admission, refusedBy string) {
	for range n {
		admission, refusedBy := ask(m, admit.Normal)
		if admission == nil {
			return held, refusedBy
		}
		held = append(held, admission)
	}
	return held, ""
}

func release(held []*admit.Admission, outcome admit.Outcome) {
	for _, admission := range held {
		admission.Release(outcome)
	}
}

// serve runs batches of requests back to back.
func serve(m *Monitor, concurrency int, latency, duration time.Duration) {
	for range duration / latency {
		held, _ := hold(m, concurrency)
		pass(latency)
		release(held, admit.OutcomeSuccess)
	}
}

func wantHeld(t *testing.T, m *Monitor, ask, want int, wantBy string) []*admit.Admission {
	t.Helper()
	held, by := hold(m, ask)
	if len(held) != want || by != wantBy {
		t.Errorf("admitted %d, then refused by %q; want %d and %q", len(held), by, want, wantBy)
	}
	return held
}

func TestCPUAndLoadCeilingsHoldToCapacity(t *testing.T) {
	for _, test := range []struct {
		name      string
		cpu, load float64
		admitted  int
		by        string
	}{
		{"CPU over", 0.8, 1, 20, "cpu"}, {"load over", 0.5, 9, 20, "load"}, {"both under", 0.5, 1, 100, ""},
	} {
		inBubble(t, test.name, func(t *testing.T) {
			f := newFake()
			f.coreBusy, f.load = func(int) float64 { return test.cpu }, admit.Known(test.load)
			m := f.start(t, Ceilings{CPU: 1})
			pass(time.Millisecond)                           // so that no request ends at the instant of a sample
			serve(m, 20, 20*time.Millisecond, 2*time.Second) // 1,000/s x 20 ms
			m.SetCeilings(Ceilings{CPU: 0.7, Load: 8})
			wantHeld(t, m, 100, test.admitted, test.by)
			wantRefused(t, m, test.by, test.by)
		})
	}
	inBubble(t, "capacity is at least 1", func(t *testing.T) {
		f := newFake()
		f.coreBusy = func(int) float64 { return 1 }
		m := f.start(t, Ceilings{CPU: 0.7})
		serve(m, 1, time.Millisecond, time.Millisecond)
		pass(time.Second)
		wantHeld(t, m, 2, 1, "cpu")
	})
}

func TestLatencyCeiling(t *testing.T) {
	inBubble(t, "expires while everything is refused", func(t *testing.T) {
		m := newFake().start(t, Ceilings{Latency: 100 * time.Millisecond})
		serve(m, 5, 100*time.Millisecond, time.Second)
		wantRefused(t, m)
		serve(m, 5, 2*time.Second, 2*time.Second)
		pass(samplePeriod)
		wantRefused(t, m, "latency", "latency")
		pass(latencyWindow)
		wantRefused(t, m)
	})
	inBubble(t, "takes no sample from ignored work or a quota's delay", func(t *testing.T) {
		m := newFake().start(t, Ceilings{Latency: 100 * time.Millisecond})
		held, _ := hold(m, 1)
		delayed := &admit.Admission{Delay: time.Second}
		m.Check(context.Background(), delayed)
		pass(time.Second)
		release(held, admit.OutcomeIgnored)
		delayed.Release(admit.OutcomeSuccess)
		pass(samplePeriod)
		wantRefused(t, m)
	})
}

func TestInFlightCeiling(t *testing.T) {
	inBubble(t, "", func(t *testing.T) {
		m := newFake().start(t, Ceilings{InFlight: 10})
		held := wantHeld(t, m, 25, 10, "in_flight")
		wantRefused(t, m, "in_flight", "in_flight", "in_flight")

		m.SetCeilings(Ceilings{InFlight: 5})
		release(held[:5], admit.OutcomeIgnored)
		wantHeld(t, m, 1, 0, "in_flight")
		held[5].Refund()
		wantHeld(t, m, 2, 1, "in_flight")

		m.SetCeilings(Ceilings{})
		if m.Armed() {
			t.Error("armed with no ceiling")
		}
	})
}

func TestRateCeiling(t *testing.T) {
	inBubble(t, "", func(t *testing.T) {
		m := newFake().start(t, Ceilings{Rate: 100, InFlight: 1000})
		held := wantHeld(t, m, 150, 100, "rate")
		if got := m.traffic.inFlight.Load(); got != 100 {
			t.Errorf("%d in flight; a refused request must not count", got)
		}
		held[0].Refund()
		wantHeld(t, m, 2, 1, "rate")
		refused := &admit.Admission{}
		if got := m.Check(context.Background(), refused).RetryAfter; got != 10*time.Millisecond {
			t.Errorf("retry after %v, want 10ms", got)
		}
		pass(250 * time.Millisecond)
		m.SetCeilings(Ceilings{Rate: 100})
		wantHeld(t, m, 50, 25, "rate")
		pass(time.Hour / 60)
		wantHeld(t, m, 150, 100, "rate")

		m.SetCeilings(Ceilings{Rate: 0.01})
		wantHeld(t, m, 2, 1, "rate")
		m.SetCeilings(Ceilings{Rate: 3})
		wantHeld(t, m, 4, 3, "rate")
	})
}

func TestACeilingReportsOneBeginningAndOneEnd(t *testing.T) {
	inBubble(t, "", func(t *testing.T) {
		f := container(0.2)
		m := f.start(t, Ceilings{})
		for range 5 {
			f.use(0.92)
			pass(500 * time.Millisecond)
			ask(m, admit.Normal)
			pass(samplePeriod)
			f.use(0.2)
			pass(500 * time.Millisecond)
		}
		pass(alarmHold)
		if len(f.events) != 2 || f.events[0].New != "refusing" || f.events[1].New != "clear" ||
			f.events[0].Subject != "memory" || !strings.Contains(f.events[0].Message, "92% of memory") {
			t.Errorf("events: %+v", f.events)
		}
	})
}

func TestBadCeilingsNameTheField(t *testing.T) {
	for field, ceilings := range map[string]Ceilings{
		"CPU": {CPU: 80}, "Load": {Load: math.Inf(1)}, "Latency": {Latency: -1},
		"InFlight": {InFlight: -1}, "Rate": {Rate: -5}, "Memory": {Memory: math.NaN()},
	} {
		if _, err := New(Config{Ceilings: ceilings}); err == nil || !strings.HasPrefix(err.Error(), field+" ceiling") {
			t.Errorf("%s: error is %v", field, err)
		}
	}
}

func TestOrFillsOnlyZeroFields(t *testing.T) {
	fallback := Ceilings{CPU: 0.5, Load: 2, Latency: 3, InFlight: 4, Rate: 5, Memory: 0.6}
	want := fallback
	want.CPU = 0.9
	if got := (Ceilings{CPU: 0.9}).Or(fallback); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
