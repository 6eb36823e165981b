package degrade_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/degrade"
)

// service is levels under a load that the test sets, in virtual time.
type service struct {
	*degrade.Levels
	t     *testing.T
	guard *headroom.Guard
	load  atomic.Uint64
}

func withService(t *testing.T, steps func(s *service)) {
	synctest.Test(t, func(t *testing.T) {
		s := &service{t: t}
		s.guard, _ = headroom.New(headroom.WithoutSystem())
		defer s.guard.Close()
		s.Levels = degrade.New(s.guard, degrade.WithLoad(func() float64 { return math.Float64frombits(s.load.Load()) }))
		defer s.Close()
		steps(s)
	})
}

func (s *service) run(load float64, duration time.Duration) {
	s.load.Store(math.Float64bits(load))
	time.Sleep(duration)
	synctest.Wait()
}

func (s *service) want(level int) {
	s.t.Helper()
	if got := s.Level(); got != level {
		s.t.Fatalf("the level is %d, want %d", got, level)
	}
}

func (s *service) setPolicy(policy degrade.Policy) {
	s.t.Helper()
	if err := s.SetPolicy(policy); err != nil {
		s.t.Fatal(err)
	}
}

func (s *service) messages() (messages []string) {
	for _, event := range s.guard.Snapshot().Events {
		messages = append(messages, event.Message)
	}
	return messages
}

func TestLevelsFollowLoadAndAreCumulative(t *testing.T) {
	withService(t, func(s *service) {
		features := []*degrade.Feature{s.Feature("statistics", 1), s.Feature("coupons", 2), s.Feature("browsing", 3)}
		for level, load := range []float64{0.80, 0.85, 0.95, 2} {
			s.run(load, 2*time.Second)
			s.want(level)
			for i, feature := range features {
				if feature.On() != (i >= level) {
					t.Errorf("at level %d, the feature of level %d is on: %v", level, i+1, feature.On())
				}
			}
		}
		s.run(0.85, 29*time.Second)
		s.want(3)
		s.run(0.85, time.Second)
		s.want(1)
		s.run(0.79, 30*time.Second)
		s.want(0)
		if got, want := s.messages()[:2], []string{"level 0 -> 1: the load is 85% of capacity", "feature statistics on -> off: the level is 1"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestASpikeOrABadReadingChangesNothing(t *testing.T) {
	withService(t, func(s *service) {
		s.run(0.2, time.Minute)
		s.run(3, 750*time.Millisecond)
		s.run(math.NaN(), time.Minute)
		if messages := s.messages(); len(messages) != 0 {
			t.Errorf("got %q", messages)
		}
	})
}

func TestWaveringLoadDoesNotFlap(t *testing.T) {
	for _, period := range []time.Duration{250 * time.Millisecond, time.Second, 10 * time.Second, 25 * time.Second} {
		withService(t, func(s *service) {
			for start := time.Now(); time.Since(start) < 20*time.Minute; {
				s.run(0.81, period)
				s.run(0.79, period)
			}
			if changes := s.messages(); len(changes) > 1 {
				t.Errorf("swinging every %v: %q", period, changes)
			}
		})
	}
	withService(t, func(s *service) {
		random := rand.New(rand.NewPCG(1, 2))
		for range 5000 {
			s.run(0.9+0.02*random.NormFloat64(), 250*time.Millisecond)
		}
		if changes := s.messages(); len(changes) > 2 {
			t.Errorf("with noise: %q", changes)
		}
	})
}

func TestALevelThatLowersItsOwnLoadIsHeldLongerEachTime(t *testing.T) {
	withService(t, func(s *service) {
		for range 3600 {
			s.run(0.85-0.15*float64(s.Level()), time.Second)
		}
		// A fixed hold of 30 s would make over 200.
		if changes := len(s.messages()); changes > 22 {
			t.Errorf("the level changed %d times in an hour", changes)
		}
		s.run(0.1, time.Hour)
		s.run(0.85, 2*time.Second)
		s.run(0.1, 30*time.Second)
		s.want(0)
	})
}

func TestOperatorsOverrideTheLoad(t *testing.T) {
	withService(t, func(s *service) {
		coupons := s.Feature("coupons", 2)
		if err := s.Pin(2); err != nil || coupons.On() {
			t.Fatalf("after Pin: %v, on: %v", err, coupons.On())
		}
		s.run(0.85, time.Minute)
		if err := s.Override("coupons", true); err != nil || !coupons.On() {
			t.Fatalf("after Override: %v, on: %v", err, coupons.On())
		}
		state := s.guard.Snapshot().Degradation
		if want := (admit.FeatureState{Name: "coupons", OffAt: 2, On: true, Overridden: true}); state.Level != 2 || !state.Pinned || state.Features[0] != want {
			t.Errorf("got %+v", state)
		}
		if s.ClearOverride("coupons"); coupons.On() {
			t.Error("the override outlived ClearOverride")
		}
		s.Unpin()
		s.want(1)
		if err := s.Override("cuopons", false); err == nil || !strings.Contains(err.Error(), `["coupons"]`) {
			t.Errorf("a misspelt feature got %v", err)
		}
		if s.Pin(4) == nil {
			t.Error("level 4 was accepted")
		}
	})
}

func TestTheLatestChangeWins(t *testing.T) {
	withService(t, func(s *service) {
		policy := degrade.Policy{Pinned: true, Level: 1, Features: map[string]degrade.FeaturePolicy{
			"coupons": {OffAt: 1}, "sms": {Switch: degrade.Off},
		}}
		s.setPolicy(policy)
		coupons, sms := s.Feature("coupons", 3), s.Feature("sms", 0)
		if coupons.On() || sms.On() {
			t.Fatal("the policy did not reach features that were declared after it")
		}
		_ = s.Pin(2)
		_ = s.Override("sms", true)
		s.setPolicy(policy)
		if s.want(2); !sms.On() {
			t.Fatal("an unchanged policy undid a switch")
		}
		s.setPolicy(degrade.Policy{})
		if s.want(0); !coupons.On() || s.guard.Snapshot().Degradation.Features[1].Overridden {
			t.Fatal("an empty policy left something behind")
		}
	})
}

func TestBadPolicyChangesNothing(t *testing.T) {
	withService(t, func(s *service) {
		for want, policy := range map[string]degrade.Policy{
			"Level is 4":                  {Pinned: true, Level: 4},
			"set Pinned":                  {Level: 1},
			"Thresholds are [0.95 0.9 ":   {Pinned: true, Level: 1, Thresholds: [3]float64{0.95}},
			"Hold is -1s":                 {Hold: -time.Second},
			`feature "sms": OffAt is 7`:   {Features: map[string]degrade.FeaturePolicy{"sms": {OffAt: 7}}},
			`feature "": the name is emp`: {Features: map[string]degrade.FeaturePolicy{"": {}}},
		} {
			if err := s.SetPolicy(policy); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want an error with %q", err, want)
			}
			s.want(0)
		}
	})
}

func TestAFeatureIsACheck(t *testing.T) {
	withService(t, func(s *service) {
		_ = s.guard.SetPolicy(headroom.Policy{Checks: []headroom.Check{s.Feature("reports", 1)}})
		do := func() error {
			return s.guard.Do(s.t.Context(), headroom.Request{}, func(context.Context) error { return nil })
		}
		before := do()
		_ = s.Pin(1)
		if after := do(); before != nil || !errors.Is(after, &admit.Refusal{Reason: admit.ReasonFeatureOff, Rule: "reports"}) {
			t.Errorf("on: %v, off: %v", before, after)
		}
	})
}

func TestLevelsFollowAGuardsSaturation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard, _ := headroom.New(headroom.WithoutSystem())
		defer guard.Close()
		levels := degrade.New(guard)
		defer levels.Close()
		pool := make(chan struct{}, 2) // 100 requests a second
		query := func(context.Context) error {
			pool <- struct{}{}
			time.Sleep(20 * time.Millisecond)
			<-pool
			return nil
		}
		for _, phase := range []struct{ rate, seconds, level int }{{30, 10, 0}, {300, 10, 3}, {30, 60, 0}} {
			for range phase.rate * phase.seconds {
				go func() { _ = guard.Do(t.Context(), headroom.Request{}, query) }()
				time.Sleep(time.Second / time.Duration(phase.rate))
			}
			if got := levels.Level(); got != phase.level {
				t.Errorf("at %d requests a second the level is %d, want %d", phase.rate, got, phase.level)
			}
		}
	})
}
