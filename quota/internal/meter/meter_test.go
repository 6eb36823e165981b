package meter

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestTableKeepsWhatItHasRoomFor(t *testing.T) {
	const maxKeys = 100
	table := NewTable(maxKeys, func(value *int, _ int64) float64 { return float64(*value) })
	random, values := rand.New(rand.NewPCG(1, 2)), map[uint64]int{}
	for step := 1; step <= 2000; step++ {
		shard, hash := table.Lock(strconv.Itoa(random.IntN(3 * maxKeys)))
		if shard.Find(hash) == nil {
			*shard.Add(hash, 0), values[hash] = step, step
		}
		found := 0
		for hash, want := range values {
			if value := shard.Find(hash); value != nil {
				if found++; *value != want {
					t.Fatalf("step %d: got %d, want %d", step, *value, want)
				}
			}
		}
		if found != min(len(values), maxKeys) {
			t.Fatalf("step %d: %d of %d keys can be found", step, found, len(values))
		}
		shard.Unlock()
	}
}

// A test cannot step the machine's clock. It can show that a Clock counts from
// a monotonic reading, and that a time out of order mints nothing.
func TestStepsOfTheClockMintNothing(t *testing.T) {
	clock := NewClock()
	if !strings.Contains(clock.start.String(), " m=") {
		t.Error("the clock has no monotonic reading")
	}
	for _, algorithm := range []Algorithm{TokenBucket, FixedWindow, SlidingLog, SlidingWindow, WeightedWindow} {
		counter, now := NewLocal(Limit{Algorithm: algorithm, Count: 10, Per: time.Second, Burst: 10}, 1), clock.Now()
		for _, step := range []struct {
			offset time.Duration
			want   int
		}{{0, 10}, {-8 * time.Hour, 0}, {0, 0}, {24 * time.Hour, 10}} {
			passed := 0
			for range 30 {
				if verdict := counter.TakeAt(now+int64(step.offset), "", 1, 0); verdict.OK() {
					passed++
				} else if verdict.Wait <= 0 || verdict.Wait > 2*time.Second {
					t.Errorf("%v: the wait is %v", algorithm, verdict.Wait)
				}
			}
			if passed != step.want {
				t.Errorf("%v: %d passed at %v, want %d", algorithm, passed, step.offset, step.want)
			}
		}
	}
}
