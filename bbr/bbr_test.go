package bbr_test

import (
	"math"
	"testing"
	"time"

	"github.com/headroom/headroom/adaptive"
	"github.com/headroom/headroom/bbr"
)

const baseline = 20 * time.Millisecond

// round is what a full cap measures on a pool.
func round(limit, slots float64) adaptive.Sample {
	return adaptive.Sample{
		Limit: limit, InFlight: limit, Baseline: baseline, Successes: 100,
		Latency: time.Duration(float64(baseline) * max(limit/slots, 1)), Throughput: min(limit, slots) / baseline.Seconds(),
	}
}

func TestTheCapSettlesALittleAboveThePoolFromAnywhere(t *testing.T) {
	for _, slots := range []float64{0.25, 1, 8, 1000} {
		for _, limit := range []float64{slots / 100, slots, 100 * slots} {
			law := bbr.New()
			for range 15 {
				limit = law.Update(round(limit, slots)).Limit
			}
			if next := law.Update(round(limit, slots)).Limit; limit < 1.1*slots || limit > 2.2*slots || math.Abs(next/limit-1) > 0.01 {
				t.Errorf("on %v slots the cap is %v and then %v", slots, limit, next)
			}
		}
	}
}

func TestEachMoveHasItsReason(t *testing.T) {
	idle, dropping := round(2, 8), round(10, 8)
	idle.Limit, dropping.Successes, dropping.Drops = 50, 10, 90
	for name, c := range map[string]struct {
		sample      adaptive.Sample
		least, most float64
		reason      string
	}{
		"flat latency":             {round(100, 1000), 150, 200, "room"},
		"a queue":                  {round(100, 8), 8, 16, "queueing"},
		"a cap that is not filled": {idle, 50, 50, "room"},
		"mostly drops":             {dropping, 1, 7, "drops"},
	} {
		if got := bbr.New().Update(c.sample); got.Limit < c.least || got.Limit > c.most || got.Reason != c.reason {
			t.Errorf("%s: got %+v, want %v to %v for %s", name, got, c.least, c.most, c.reason)
		}
	}
}
