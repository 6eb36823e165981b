package rules_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/rules"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const fiveAnHour = "limits:\n- {name: a, match: /a, rate: 5/h}\n"

func TestUnchangedLimitsKeepTheirCounts(t *testing.T) {
	s := serve(t, fiveAnHour)
	s.admits(5, 5, get("/a"))
	for _, sections := range []string{
		fiveAnHour,
		fiveAnHour + "- {name: b, match: /b, rate: 1/h}",
		"limits:\n- {name: b, match: /b, rate: 2/h}\n- {name: a, match: [/a, /c], rate: 5/60m}",
	} {
		s.apply(sections)
		s.admits(0, 1, get("/a"))
	}
	if state := s.limit("a"); state.Passed != 5 || state.Refused != 3 {
		t.Errorf("got %+v, want the totals of every version", state)
	}
	s.apply("")
	s.admits(9, 9, get("/a"))
}

func TestLoweringABulkheadAbortsNothing(t *testing.T) {
	s := serve(t, "limits: [{name: a, concurrency: 10}]")
	hold := func(count int) (permits []headroom.Permit) {
		for range count {
			permit, err := s.Acquire(t.Context(), get("/"))
			if err != nil {
				t.Fatal(err)
			}
			permits = append(permits, permit)
		}
		return permits
	}
	permits := hold(8)
	s.apply("limits: [{name: a, concurrency: 5}]")
	for i, permit := range permits {
		permit.Done(nil)
		if remaining := len(permits) - i - 1; (s.refusal(get("/")) == nil) != (remaining <= 4) {
			t.Errorf("wrong decision with %d in flight", remaining)
		}
	}
	hold(5)
	s.admits(0, 1, get("/"))
}

func TestAThousandReloadsUnderLoadLoseNothing(t *testing.T) {
	const reloads, workers, quota = 1000, 4, 2000
	version := func(i int) string {
		return fmt.Sprintf(`gate: {min_limit: 100} # so that a busy machine makes it refuse nothing
limits:
- {name: changing-%d, rate: %d/s}
- {name: slots, concurrency: %d}
- {name: quota, match: /limited, rate: %d/365d, algorithm: sliding_log}`, i%3, 1e8+i, workers+i%2, quota)
	}
	s := serve(t, version(0))
	var sent, admitted, lost atomic.Uint64
	var stop atomic.Bool
	var group sync.WaitGroup
	for range workers {
		group.Go(func() {
			for !stop.Load() {
				permit, err := s.Wait(t.Context(), get("/free"))
				if permit.Done(nil); err != nil {
					lost.Add(1)
				}
				if permit, err = s.Acquire(t.Context(), get("/limited")); err == nil {
					admitted.Add(1)
				} else if !errors.Is(err, &headroom.Refusal{Reason: admit.ReasonRateLimit, Rule: "quota"}) {
					lost.Add(1)
				}
				permit.Done(nil)
				sent.Add(1)
				runtime.Gosched()
			}
		})
	}
	for i := 1; i <= reloads; i++ {
		for s.apply(version(i)); sent.Load() < uint64(i)*2*quota/reloads; {
			runtime.Gosched()
		}
	}
	stop.Store(true)
	group.Wait()
	slots, counted := s.limit("slots"), s.limit("quota")
	if lost.Load() != 0 || admitted.Load() != quota || counted.Passed != quota || counted.Refused != sent.Load()-quota ||
		slots.Passed != 2*sent.Load() || s.Snapshot().Rules.Loads != reloads+1 || s.Snapshot().InFlight != 0 {
		t.Errorf("sent %d pairs, admitted %d, lost %d; counted %+v and %+v", sent.Load(), admitted.Load(), lost.Load(), counted, slots)
	}
}

func TestABadSourceKeepsTheLastGoodRules(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := &mutable{text: header + fiveAnHour}
		s := watch(t, newGuard(t), rules.FromFunc(source.read, time.Second))
		s.admits(5, 6, get("/a"))
		for _, bad := range []*mutable{{text: ""}, {text: header + "limits:\n"}, {text: limit("rate: 5/")}, {err: errors.New("down")}} {
			source.set(bad.text, bad.err)
			time.Sleep(time.Minute)
			if state := s.Snapshot().Rules; state.Error == "" || state.Version != rules.Version([]byte(header+fiveAnHour)) {
				t.Errorf("after %q, %v: got %+v", bad.text, bad.err, state)
			}
			s.admits(0, 1, get("/a"))
		}
		source.set(header+fiveAnHour, nil)
		s.awaitText(header + fiveAnHour)
		source.set(header, nil)
		s.awaitText(header)
		s.admits(9, 9, get("/a"))
		var reasons []string
		for _, event := range s.Snapshot().Events {
			if event.Kind == admit.EventRules {
				reasons = append(reasons, event.Reason)
			}
		}
		want := []string{"loaded", "rejected", "rejected", "rejected", "unreadable", "recovered", "loaded"}
		if state := s.Snapshot().Rules; !slices.Equal(reasons, want) || state.Loads != 2 || state.Rejections != 4 {
			t.Errorf("got %q and %+v, want %q", reasons, state, want)
		}
	})
}

func TestApply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := &mutable{text: header}
		s := watch(t, newGuard(t), rules.FromFunc(source.read, time.Second))
		_, base := s.live.Text()
		if err := s.live.Apply(t.Context(), limit("rate: fast"), base); err == nil || s.Snapshot().Rules.Error != "" {
			t.Errorf("an invalid edit gave %v, and left the error %q", err, s.Snapshot().Rules.Error)
		}
		s.apply(fiveAnHour)
		if _, conflict := errors.AsType[*rules.ConflictError](s.live.Apply(t.Context(), header, base)); !conflict {
			t.Error("an edit of an old version was applied")
		}
		time.Sleep(time.Minute)
		if text, _ := s.live.Text(); text != header+fiveAnHour || s.live.Durable() {
			t.Errorf("the text is %q, want the edit to last, though not durably", text)
		}
		source.set(header+"routes: []", nil)
		s.awaitText(header + "routes: []")
	})
}

func TestAnEditWorksWhileTheSourceHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		s := watch(t, newGuard(t), rules.FromFunc(func(ctx context.Context) ([]byte, error) {
			if time.Since(start) > 0 {
				<-ctx.Done()
			}
			return []byte(header), ctx.Err()
		}, time.Second))
		time.Sleep(15 * time.Second)
		s.apply(fiveAnHour)
		if s.admits(5, 6, get("/a")); s.Snapshot().Rules.Error == "" || time.Since(start) != 15*time.Second {
			t.Error("want the edit at once, and the source's error still shown")
		}
	})
}

func TestValidateChangesNothing(t *testing.T) {
	s := serve(t, "")
	warnings, err := s.live.Validate(limit("rate: 0/s", "match: [/a, PSOT /a]"))
	if err != nil || len(warnings) != 1 || !strings.HasPrefix(warnings[0], "line 5: ") {
		t.Errorf("got %q, %v; want one warning", warnings, err)
	}
	s.admits(1, 1, get("/a"))
}

func TestBoundsThatContradictTheProgramChangeNothing(t *testing.T) {
	guard, err := headroom.New(headroom.WithMaxLimit(10))
	if err != nil {
		t.Fatal(err)
	}
	defer guard.Close()
	s := watch(t, guard, rules.FromText(header))
	_, base := s.live.Text()
	if err := s.live.Apply(t.Context(), limit("rate: 0/s")+"gate: {min_limit: 20}", base); err == nil {
		t.Error("a minimum above the program's maximum was applied")
	}
	s.admits(1, 1, get("/"))
}

func TestTheFirstLoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := &mutable{err: errors.New("down")}
		if _, err := rules.Watch(t.Context(), newGuard(t), rules.FromFunc(source.read, 0)); err == nil {
			t.Error("started without its rules")
		}
		source.set("", fmt.Errorf("%w: down", rules.ErrNotReady))
		s := watch(t, newGuard(t), rules.FromFunc(source.read, 0))
		s.awaitError("down")
		source.set(header+fiveAnHour, nil)
		s.awaitText(header + fiveAnHour)
	})
}

func TestCloseLeavesTheRulesInForce(t *testing.T) {
	s := serve(t, fiveAnHour)
	_, base := s.live.Text()
	s.live.Close()
	if err := s.live.Apply(t.Context(), header, base); err == nil {
		t.Error("applied after Close")
	}
	s.admits(5, 6, get("/a"))
}
