package timeline

import (
	"time"

	"github.com/headroom/headroom/quota"
)

// Cases returns the table.
func Cases() []Case {
	hundred := func(algorithm quota.Algorithm) quota.Config {
		return quota.Config{Rate: quota.PerSecond(100), Algorithm: algorithm}
	}
	cases := []Case{
		{"a fixed window bursts at its boundary", hundred(quota.FixedWindow), []step{
			{at: 990 * ms, offer: 101, admit: 100, retry: 10 * ms},
			{at: 1010 * ms, offer: 100, admit: 100},
		}},
		{"a sliding log is exact", hundred(quota.SlidingLog), []step{
			{at: 990 * ms, offer: 100, admit: 100},
			{at: 1010 * ms, offer: 100, admit: 0, retry: 980 * ms},
			{at: 1989 * ms, offer: 1, admit: 0},
			{at: 1990 * ms, offer: 101, admit: 100},
		}},
		{"a sliding window frees a slice by its start", hundred(quota.SlidingWindow), []step{
			{at: 990 * ms, offer: 100, admit: 100},
			{at: 1010 * ms, offer: 100, admit: 0, retry: 890 * ms},
			{at: 1900 * ms, offer: 101, admit: 100},
		}},
		{"a weighted window counts part of the last one", hundred(quota.WeightedWindow), []step{
			{at: 990 * ms, offer: 101, admit: 100, retry: 20 * ms},
			{at: 1250 * ms, offer: 100, admit: 25, retry: 10 * ms},
		}},
		{"a token bucket starts full and refills", hundred(quota.TokenBucket), []step{
			{offer: 150, admit: 100, retry: 10 * ms},
			{at: 250 * ms, offer: 50, admit: 25},
			{at: 10 * time.Second, offer: 150, admit: 100},
		}},
		{"a rate that does not divide a second loses nothing", quota.Config{Rate: quota.PerSecond(3)}, []step{
			{offer: 4, admit: 3}, {at: time.Second, offer: 4, admit: 3}, {at: 2 * time.Second, offer: 4, admit: 3},
		}},
		{"a slow bucket is not refilled early", quota.Config{Rate: quota.PerSecond(1), Burst: 100}, []step{
			{offer: 100, admit: 100}, {at: 61 * time.Second, offer: 100, admit: 61},
		}},
		{"a token bucket may delay", quota.Config{Rate: quota.PerSecond(100), Burst: 1, MaxWait: 30 * ms}, []step{
			{offer: 6, admit: 4, spacing: 10 * ms, retry: 10 * ms},
		}},
		{"pacing spaces starts and earns nothing by idling", quota.Config{Rate: quota.PerSecond(100), Algorithm: quota.Pacing, MaxWait: 50 * ms}, []step{
			{offer: 10, admit: 6, spacing: 10 * ms, retry: 10 * ms},
			{at: time.Hour, offer: 10, admit: 6, spacing: 10 * ms},
			{at: time.Hour, refund: 2, offer: 10, admit: 2},
			{at: time.Hour, refundOld: 8, offer: 10, admit: 0},
		}},
		{"pacing with no wait refuses", quota.Config{Rate: quota.PerSecond(100), Algorithm: quota.Pacing, MaxWait: quota.NoWait}, []step{
			{offer: 2, admit: 1}, {at: 10 * ms, offer: 2, admit: 1},
		}},
		{"a warm-up rises under demand and cools when idle", hundred(quota.WarmUp), warming()},
		{"a paced warm-up starts three times slower", quota.Config{Rate: quota.PerSecond(100), Algorithm: quota.WarmUp, WarmUp: 60 * ms, MaxWait: 60 * ms}, []step{
			{offer: 10, admit: 3, spacing: 30 * ms},
			{at: 90 * ms, offer: 10, admit: 7, spacing: 10 * ms},
			{at: time.Minute, offer: 10, admit: 3, spacing: 30 * ms},
		}},
		{"a refund does not credit a later window", hundred(quota.FixedWindow), []step{
			{at: 990 * ms, offer: 10, admit: 10},
			{at: 1010 * ms, cost: 100, offer: 1, admit: 1},
			{at: 1010 * ms, refundOld: 10, offer: 10, admit: 0},
		}},
		{"a refund does not return tokens that would have spilled", hundred(quota.TokenBucket), []step{
			{offer: 50, admit: 50}, {at: time.Second, offer: 100, admit: 100}, {at: time.Second, refundOld: 50, offer: 10, admit: 0},
		}},
		{"hot values have their own counts", quota.Config{Rate: quota.PerSecond(100), Except: map[string]quota.Rate{"7": quota.PerSecond(10), "8": quota.PerSecond(0)}}, []step{
			{key: "1", offer: 150, admit: 100}, {key: "2", offer: 150, admit: 100}, {key: "7", offer: 150, admit: 10},
			{key: "8", offer: 1, admit: 0, retry: never},
		}},
		{"cold values may share one count", quota.Config{Rate: quota.PerSecond(100), ShareRest: true, Except: map[string]quota.Rate{"7": quota.PerSecond(10)}}, []step{
			{key: "1", offer: 60, admit: 60}, {key: "2", offer: 60, admit: 40}, {key: "7", offer: 60, admit: 10},
		}},
		{"exceptions have a burst in proportion, or their own", quota.Config{
			Rate: quota.PerSecond(10), Burst: 20, ExceptBurst: map[string]int64{"b": 3},
			Except: map[string]quota.Rate{"a": quota.PerSecond(30), "b": quota.PerSecond(30)},
		}, []step{{key: "a", offer: 99, admit: 60}, {key: "b", offer: 99, admit: 3}}},
	}
	for _, algorithm := range []quota.Algorithm{quota.TokenBucket, quota.FixedWindow, quota.SlidingLog, quota.SlidingWindow, quota.WeightedWindow} {
		cases = append(cases,
			Case{algorithm.String() + " takes a whole cost or none", hundred(algorithm), []step{
				{cost: 101, offer: 1, admit: 0, retry: never}, {cost: 30, offer: 4, admit: 3}, {offer: 20, admit: 10},
			}},
			Case{algorithm.String() + " gives refunds back", hundred(algorithm), []step{
				{cost: 5, offer: 20, admit: 20}, {refund: 3, offer: 100, admit: 15},
			}},
			Case{algorithm.String() + " has only its burst after an idle hour", hundred(algorithm), []step{
				{offer: 100, admit: 100}, {at: time.Hour, offer: 300, admit: 100},
			}})
	}
	steady := Case{Name: "a sliding window never locks out steady traffic", Config: hundred(quota.SlidingWindow)}
	for at := time.Duration(0); at < 3*time.Second; at += 20 * ms {
		steady.steps = append(steady.steps, step{at: at, offer: 2, admit: 2})
	}
	cases = append(cases, steady)
	for i := range cases {
		cases[i].Config.Key = quota.ByTenant()
	}
	return cases
}

func warming() (steps []step) {
	for second, admit := range []int{33, 36, 38, 42, 45, 50, 56, 63, 71, 83, 100, 100} {
		steps = append(steps, step{at: time.Duration(second) * time.Second, offer: 110, admit: admit})
	}
	return append(steps, step{at: time.Minute, offer: 110, admit: 33})
}
