package load

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type senderFunc func(Call)

func (f senderFunc) Send(call Call) { f(call) }

func answerAfter(latency time.Duration) senderFunc {
	return func(call Call) { time.AfterFunc(latency, func() { call.Finish(Succeeded, 200, nil) }) }
}

func collect(ctx context.Context, sender Sender, timeout time.Duration, arrivals ...Arrival) (results []Result) {
	Run(ctx, Plan{Start: time.Now(), Arrivals: slices.Values(arrivals), Timeout: timeout}, sender, func(result Result) {
		results = append(results, result)
	})
	return results
}

func TestArrivalsDoNotWaitForReplies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		results := collect(t.Context(), answerAfter(time.Minute), time.Hour, Arrival{Due: 0}, Arrival{Due: time.Second}, Arrival{Due: 2 * time.Second})
		if took := time.Since(start); len(results) != 3 || took != time.Minute+2*time.Second {
			t.Errorf("%d results in %v, want 3 in 1m2s", len(results), took)
		}
	})
}

func TestLatencyCountsFromWhenARequestWasDue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stalling := senderFunc(func(call Call) {
			time.Sleep(time.Second)
			call.Finish(Succeeded, 200, nil)
		})
		second := collect(t.Context(), stalling, time.Hour, Arrival{Due: 0}, Arrival{Due: 100 * time.Millisecond})[1]
		if second.Lag != 900*time.Millisecond || second.Latency != 1900*time.Millisecond {
			t.Errorf("lag %v and latency %v, want 900ms and 1.9s", second.Lag, second.Latency)
		}
	})
}

func TestCancellingEndsTheScheduleAndAwaitsCallsInFlight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if results := collect(ctx, answerAfter(time.Minute), time.Hour, Arrival{Due: 0}, Arrival{Due: time.Hour}); len(results) != 1 {
			t.Errorf("got %v, want only the first arrival", results)
		}
	})
}

func TestPoissonHasTheRateAndExponentialGaps(t *testing.T) {
	arrivals := slices.Collect(Poisson(rand.New(rand.NewPCG(1, 2)), 1000, 10*time.Second, 110*time.Second))
	if len(arrivals) < 99_000 || len(arrivals) > 101_000 || arrivals[0].Due < 10*time.Second {
		t.Fatalf("%d arrivals from %v, want about 100,000 from 10s", len(arrivals), arrivals[0].Due)
	}
	var gaps []time.Duration
	for i := range arrivals[1:] {
		gaps = append(gaps, arrivals[i+1].Due-arrivals[i].Due)
	}
	slices.Sort(gaps)
	if median := Quantile(gaps, 0.5); median < 680*time.Microsecond || median > 706*time.Microsecond {
		t.Errorf("the median gap is %v, want ln 2 of the mean", median)
	}
}
