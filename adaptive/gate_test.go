package adaptive_test

import (
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headroom/headroom/adaptive"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/bbr"
)

func newGate(t *testing.T, config adaptive.Config) *adaptive.Gate {
	t.Helper()
	if config.Algorithm == nil {
		config.Algorithm = bbr.New
	}
	gate, err := adaptive.New(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(gate.Close)
	return gate
}

func TestAGateNeedsALaw(t *testing.T) {
	if _, err := adaptive.New(adaptive.Config{}); err == nil || !strings.Contains(err.Error(), "bbr.New") {
		t.Errorf("got %v, want an error that suggests bbr.New", err)
	}
}

func TestBadSettingsKeepTheOldOnes(t *testing.T) {
	gate := newGate(t, adaptive.Config{Settings: adaptive.Settings{MaxLimit: 7}})
	if err := gate.Configure(adaptive.Settings{Algorithm: bbr.New, MaxLimit: -1}); err == nil || gate.Limit("") != 7 {
		t.Errorf("got %v and a cap of %d, want an error and 7", err, gate.Limit(""))
	}
}

func TestAnOfferIsAnsweredOnceUnlessWithdrawn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := newGate(t, adaptive.Config{Settings: adaptive.Settings{MaxLimit: 1}})
		var answers []string
		offer := func(name string, wantQueued bool) *adaptive.Slot {
			slot := &adaptive.Slot{}
			queued, err := gate.Offer(t.Context(), slot, &admit.Request{}, adaptive.Refusable, func(err error) {
				if errors.Is(err, &admit.Refusal{Reason: admit.ReasonClosed}) {
					name += " closed"
				}
				answers = append(answers, name)
			})
			if queued != wantQueued || err != nil {
				t.Errorf("%s: queued is %v, with the error %v", name, queued, err)
			}
			return slot
		}
		first := offer("first", false)
		offer("oldest", true)
		served, withdrawn := offer("served", true), offer("withdrawn", true)
		if !gate.Withdraw(withdrawn) {
			t.Error("a waiter could not withdraw")
		}
		gate.Leave(first, admit.OutcomeSuccess)
		if gate.Withdraw(served) {
			t.Error("an admitted request withdrew")
		}
		gate.Close()
		offer("after Close", false)
		if want := []string{"served", "oldest closed"}; !slices.Equal(answers, want) {
			t.Errorf("got %q, want %q", answers, want)
		}
	})
}

type machine struct {
	signals admit.Signals
	backlog float64
}

func (m machine) Signals() admit.Signals { return m.signals }
func (m machine) Backlog() float64       { return m.backlog }

// recording is the default law, and keeps its last sample.
type recording struct{ last *adaptive.Sample }

func (r recording) Update(sample adaptive.Sample) adaptive.Change {
	*r.last = sample
	return bbr.New().Update(sample)
}

func TestALawSeesTheCPUAndThrottlingAsAFullOne(t *testing.T) {
	for signals, want := range map[admit.Signals]admit.Reading{
		{}:                      {},
		{CPU: admit.Known(0.4)}: admit.Known(0.4),
		{CPU: admit.Known(0.4), Throttled: admit.Known(0.5)}: admit.Known(1),
	} {
		synctest.Test(t, func(t *testing.T) {
			var last adaptive.Sample
			gate := newGate(t, adaptive.Config{
				Settings: adaptive.Settings{Algorithm: func() adaptive.Algorithm { return recording{&last} }},
				System:   machine{signals: signals},
			})
			for range 100 {
				var slot adaptive.Slot
				gate.Enter(t.Context(), &slot, &admit.Request{}, adaptive.Worker)
				time.Sleep(10 * time.Millisecond)
				gate.Leave(&slot, admit.OutcomeSuccess)
			}
			if last.Successes == 0 || last.CPU != want {
				t.Errorf("with %+v: got %+v, want a CPU of %v", signals, last, want)
			}
		})
	}
}

func TestAFullCPUAloneRefusesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		full := admit.Signals{CPU: admit.Known(1), OwnCPU: admit.Known(1), Throttled: admit.Known(0.9)}
		gate := newGate(t, adaptive.Config{System: machine{full, 10}})
		var requests sync.WaitGroup
		defer requests.Wait()
		for range 2000 {
			time.Sleep(time.Millisecond)
			requests.Go(func() {
				var slot adaptive.Slot
				if err := gate.Enter(t.Context(), &slot, &admit.Request{}, adaptive.Refusable); err != nil || slot.Waited() > 0 {
					t.Errorf("got %v after %v", err, slot.Waited())
					return
				}
				time.Sleep(20 * time.Millisecond)
				gate.Leave(&slot, admit.OutcomeSuccess)
			})
		}
	})
}

func TestABacklogInTheSchedulerShowsAsRequestsInFlight(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	synctest.Test(t, func(t *testing.T) {
		gate := newGate(t, adaptive.Config{System: machine{backlog: 50}})
		time.Sleep(time.Second)
		// No handler blocks, so each would otherwise end before the next began.
		inFlight := make([]int, 50)
		var requests sync.WaitGroup
		for i := range inFlight {
			requests.Go(func() {
				var slot adaptive.Slot
				var snapshot admit.Snapshot
				gate.Enter(t.Context(), &slot, &admit.Request{}, adaptive.Refusable)
				gate.Report(&snapshot)
				inFlight[i] = snapshot.InFlight
				gate.Leave(&slot, admit.OutcomeSuccess)
			})
		}
		requests.Wait()
		between(t, "most in flight", float64(slices.Max(inFlight)), 20, 50)
	})
}
