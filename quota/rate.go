package quota

import (
	"fmt"
	"strings"
	"time"

	"github.com/headroom/headroom/quota/internal/meter"
)

const (
	maxCount    = 4_000_000_000
	maxLogCount = 100_000
	maxPeriod   = 366 * 24 * time.Hour
)

// Rate is Count units in each Per. A count of 0 refuses everything.
type Rate struct {
	// Count is at most 4,000,000,000, and 100,000 for a sliding log.
	Count int64
	// Per is a whole number of milliseconds, up to 366 days.
	Per time.Duration
}

// PerSecond returns a rate of count a second.
func PerSecond(count int64) Rate { return Rate{count, time.Second} }

// PerMinute returns a rate of count a minute.
func PerMinute(count int64) Rate { return Rate{count, time.Minute} }

// PerHour returns a rate of count an hour.
func PerHour(count int64) Rate { return Rate{count, time.Hour} }

// String returns the rate as "50/s" or "5/10m".
func (r Rate) String() string {
	per := strings.Replace(strings.Replace(r.Per.String(), "m0s", "m", 1), "h0m", "h", 1)
	if r.Per == time.Second || r.Per == time.Minute || r.Per == time.Hour {
		per = per[1:]
	}
	return fmt.Sprintf("%d/%s", r.Count, per)
}

func (r Rate) validate(field string, algorithm Algorithm) error {
	switch {
	case r == Rate{}:
		return fmt.Errorf("%s is not set; give one such as PerSecond(50)", field)
	case r.Count < 0 || r.Count > maxCount:
		return fmt.Errorf("%s is %v; give a count from 0 to %d", field, r, int64(maxCount))
	case r.Per <= 0 || r.Per > maxPeriod || r.Per%time.Millisecond != 0:
		return fmt.Errorf("%s is %v; give a period in whole milliseconds, from 1ms to 366 days", field, r)
	case algorithm == SlidingLog && r.Count > maxLogCount:
		return fmt.Errorf("%s is %v, but a sliding log remembers at most %d requests; use a sliding window", field, r, maxLogCount)
	}
	return nil
}

// Algorithm is a way of counting a rate. Its String is its name in a rules file.
type Algorithm = meter.Algorithm

// The algorithms. The examples are for 100/s.
const (
	// TokenBucket, the default, holds an average: it starts with Burst tokens and
	// gains one each 10 ms, so a span of T seconds admits at most Burst + 100 T.
	TokenBucket = meter.TokenBucket
	// FixedWindow admits 100 in each second of the clock, so 200 can pass around a boundary.
	FixedWindow = meter.FixedWindow
	// SlidingLog holds a peak exactly: no span of one second admits more than
	// 100. It remembers the time of each.
	SlidingLog = meter.SlidingLog
	// SlidingWindow holds a peak in fixed memory: it admits 100 in any ten
	// neighbouring tenths of a second.
	SlidingWindow = meter.SlidingWindow
	// WeightedWindow estimates a sliding window from two fixed ones. A quarter
	// into a second, it counts this second and three quarters of the last.
	WeightedWindow = meter.WeightedWindow
	// Pacing delays requests so that they start 10 ms apart. Idling earns nothing.
	Pacing = meter.Pacing
	// WarmUp is a sliding window that starts at 33/s and reaches 100/s after
	// Config.WarmUp of demand. It cools again over as long a lull.
	WarmUp = meter.WarmUp
)
