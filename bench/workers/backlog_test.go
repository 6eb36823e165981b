package main

import (
	"math"
	"testing"
	"testing/synctest"
	"time"
)

func TestAFixedLimitIsMeasuredRightly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, err := backlog{Slots: 40, Runner: "errgroup-30", Jobs: 9000, Job: 10 * time.Millisecond}.run()
		if err != nil || r.Done != 9000 || len(r.Stages) != 3 {
			t.Fatalf("got %+v, %v", r, err)
		}
		for i, want := range []struct{ used, parallelism float64 }{{0.75, 0.75}, {1, 1.5}, {0.75, 0.75}} {
			if got := r.Stages[i]; math.Abs(got.Used.Value()-want.used) > 0.03 || math.Abs(got.Parallelism-want.parallelism) > 0.03 {
				t.Errorf("stage %d: %+v, want %+v", i, got, want)
			}
		}
	})
}
