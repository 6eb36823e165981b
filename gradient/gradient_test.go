package gradient_test

import (
	"math"
	"testing"
	"time"

	"github.com/headroom/headroom/adaptive"
	"github.com/headroom/headroom/gradient"
)

// round is a full cap whose latency is ratio times the baseline.
func round(limit, ratio float64) adaptive.Sample {
	const baseline = 20 * time.Millisecond
	return adaptive.Sample{Limit: limit, InFlight: limit, Baseline: baseline, Latency: time.Duration(ratio * float64(baseline)), Successes: 100}
}

func TestTheWorkedExamples(t *testing.T) {
	if got := gradient.NewGradient2().Update(round(100, 3)); math.Abs(got.Limit-90.8) > 1e-9 || got.Reason != "queueing" {
		t.Errorf("Gradient2: got %+v, want 90.8 for queueing", got)
	}
	if got := gradient.NewVegas().Update(round(100, 1.25)); math.Abs(got.Limit-98) > 1e-9 || got.Reason != "queueing" {
		t.Errorf("Vegas: got %+v, want 98 for queueing", got)
	}
}

func TestBothLaws(t *testing.T) {
	for name, newLaw := range map[string]func() adaptive.Algorithm{"Gradient2": gradient.NewGradient2, "Vegas": gradient.NewVegas} {
		t.Run(name+" grows a small cap", func(t *testing.T) {
			if got := newLaw().Update(round(3, 1)); got.Limit <= 3 || got.Reason != "room" {
				t.Errorf("got %+v", got)
			}
		})
		t.Run(name+" leaves an idle cap alone", func(t *testing.T) {
			idle := round(100, 1)
			idle.InFlight = 2
			if got := newLaw().Update(idle); got.Limit != 100 {
				t.Errorf("got %+v", got)
			}
		})
		t.Run(name+" backs off from drops at flat latency", func(t *testing.T) {
			dropping := round(100, 1)
			dropping.Successes, dropping.Drops = 10, 90
			if got := newLaw().Update(dropping); got.Limit >= 100 || got.Reason != "drops" {
				t.Errorf("got %+v", got)
			}
		})
		t.Run(name+" settles a little above a pool of 20", func(t *testing.T) {
			for _, limit := range []float64{0.01, 20, 500} {
				law := newLaw()
				for range 300 {
					limit = law.Update(round(limit, max(limit/20, 1))).Limit
				}
				if !(limit > 20 && limit < 40) {
					t.Errorf("the cap is %v", limit)
				}
			}
		})
	}
}
