package systemguard

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/headroom/headroom/admit"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func startReal(t testing.TB, ceilings Ceilings) *Monitor {
	m, err := New(Config{Ceilings: ceilings})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(m.Close)
	return m
}

// spin keeps n goroutines runnable until stop is called.
func spin(n int) (stop func()) {
	var stopped atomic.Bool
	var group sync.WaitGroup
	for range n {
		group.Go(func() {
			for !stopped.Load() {
				runtime.Gosched()
			}
		})
	}
	return func() { stopped.Store(true); group.Wait() }
}

func TestReadsThisMachine(t *testing.T) {
	m := startReal(t, Ceilings{})
	defer spin(10 * runtime.GOMAXPROCS(0))()
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(samplePeriod) {
		s := m.Signals()
		linux := s.CPU.Value > 0 && s.Load.Known
		if s.OwnCPU.Value > 0 && s.Memory.Value > 0 && s.Backlog.Value > 2 && m.Backlog() > 2 && (linux || runtime.GOOS != "linux") {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("signals of a busy process: %+v", s)
		}
	}
}

func TestAClosedMonitorRefusesNothing(t *testing.T) {
	inBubble(t, "", func(t *testing.T) {
		m := container(0.99).start(t, Ceilings{Memory: 0.5})
		wantRefused(t, m, "memory", "memory", "memory")
		m.Close()
		wantRefused(t, m)
	})
}

func TestInFlightCeilingHoldsUnderContention(t *testing.T) {
	m := startReal(t, Ceilings{InFlight: 3})
	var inFlight atomic.Int32
	var group sync.WaitGroup
	for range 16 {
		group.Go(func() {
			for range 500 {
				if admission, _ := ask(m, admit.Normal); admission != nil {
					if n := inFlight.Add(1); n > 3 {
						t.Errorf("%d in flight", n)
					}
					runtime.Gosched()
					inFlight.Add(-1)
					admission.Release(admit.OutcomeSuccess)
				}
			}
		})
	}
	group.Wait()
	wantHeld(t, m, 4, 3, "in_flight")
}

var generous = Ceilings{CPU: 1, Latency: time.Hour, InFlight: 1000, Rate: 1e9}

func TestRequestPathDoesNotAllocate(t *testing.T) {
	m, admission := startReal(t, generous), &admit.Admission{}
	if allocations := testing.AllocsPerRun(1000, func() {
		m.Signals()
		m.Backlog()
		if !m.Armed() || m.Check(context.Background(), admission) != nil {
			t.Fatal("not armed, or refused")
		}
		admission.Release(admit.OutcomeSuccess)
	}); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func BenchmarkCheck(b *testing.B) {
	m, admission := startReal(b, generous), &admit.Admission{}
	for b.Loop() {
		m.Check(context.Background(), admission)
		admission.Release(admit.OutcomeSuccess)
	}
}

func BenchmarkStart(b *testing.B) {
	for b.Loop() {
		startReal(b, Ceilings{}).Close()
	}
}

func BenchmarkBacklog(b *testing.B) {
	m := startReal(b, Ceilings{})
	for b.Loop() {
		m.Backlog()
	}
}

// BenchmarkSecond is one second's sampling.
func BenchmarkSecond(b *testing.B) {
	m := startReal(b, Ceilings{})
	m.Close()
	for b.Loop() {
		m.lastSlow = time.Time{}
		for range slowPeriod / samplePeriod {
			m.update(m.sample)
		}
	}
}
