package scenario

import (
	"math"
	"testing"
	"time"

	"github.com/headroom/headroom/internal/load"
)

const cpuCapacity = 1000

// judge scores a scenario against a server that answers each arrival as told.
func judge(t *testing.T, name string, answer func(load.Arrival) (load.Outcome, time.Duration)) Figures {
	s, ok := Named(name)
	if !ok {
		t.Fatalf("no scenario %s", name)
	}
	var results []load.Result
	for arrival := range s.Arrivals(1, cpuCapacity) {
		outcome, latency := answer(arrival)
		results = append(results, load.Result{Arrival: arrival, Outcome: outcome, Latency: latency})
	}
	return s.Judge(results, cpuCapacity)
}

// serving answers the given kind at once, and refuses the rest.
func serving(kind int) func(load.Arrival) (load.Outcome, time.Duration) {
	return func(arrival load.Arrival) (load.Outcome, time.Duration) {
		if arrival.Kind == kind {
			return load.Succeeded, ms
		}
		return load.Refused, 0
	}
}

func near(got, want float64) bool { return math.Abs(got-want) <= 0.05*want }

func TestTheMostThatCanBeServed(t *testing.T) {
	for name, want := range map[string]float64{
		"cpu-surge":   25 * cpuCapacity,
		"cpu-cold":    33 * cpuCapacity,
		"pool-surge":  25 * 400,
		"pool-shrink": 15*200 + 10*1000,
		"shared-pool": 25 * 12 / 0.023,
		"sick-route":  25 * (400 + 200),
		"two-pools":   25 * (400 + 100),
		"wide":        33 * 1500,
	} {
		if got := judge(t, name, serving(0)).Score.Whole; !near(got, want) {
			t.Errorf("%s: %.0f, want %.0f", name, got, want)
		}
	}
}

func TestFavouringShortRequestsGainsNothing(t *testing.T) {
	// All 750 short requests a second fill 7.5 of the 12 slots.
	f := judge(t, "shared-pool", serving(0))
	if !near(f.Score.Value(), 7.5/12) || f.Starved != (Ratio{2, 3}) || !near(f.Refused.Value(), 0.5) {
		t.Errorf("got %+v", f)
	}
}

func TestBystandersAndQuietTenants(t *testing.T) {
	if f := judge(t, "sick-route", serving(0)); f.Bystanders.Value() != 1 || !near(f.Score.Value(), 2.0/3) {
		t.Errorf("sick-route: %+v", f)
	}
	if f := judge(t, "noisy-tenant", serving(1)); !near(f.Quiet.Value(), 0.5) || f.Bystanders.Whole != 0 {
		t.Errorf("noisy-tenant: %+v", f)
	}
}

func TestALateFirstSecond(t *testing.T) {
	f := judge(t, "priority", func(arrival load.Arrival) (load.Outcome, time.Duration) {
		if arrival.Due < calm+time.Second {
			return load.Succeeded, 151 * ms
		}
		return load.Succeeded, 150 * ms
	})
	if !near(f.Critical.Value(), 24.0/25) || f.CriticalLater.Value() != 1 || f.P50 != 150*ms || f.P99 != 151*ms {
		t.Errorf("got %+v", f)
	}
}

func TestSharesAddUpAndPhasesAgree(t *testing.T) {
	for _, s := range All() {
		for _, phase := range s.Phases {
			sum := 0.0
			for i, class := range phase.Classes {
				if sum += class.Share; class.Route != s.Phases[0].Classes[i].Route {
					t.Errorf("%s: class %d changes its route", s.Name, i)
				}
			}
			if math.Abs(sum-1) > 1e-9 {
				t.Errorf("%s: shares add up to %v", s.Name, sum)
			}
		}
	}
}

func TestResizingKeepsProportions(t *testing.T) {
	s, _ := Named("pool-shrink")
	short := s.Resized(time.Second, 5*time.Second)
	if short.Calm() != time.Second || short.Phases[1].Length != 3*time.Second || short.Length() != 6*time.Second || s.Length() != calm+scored {
		t.Errorf("got %+v from %+v", short, s)
	}
}
