package redisquota_test

import (
	"encoding/binary"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/headroom/headroom/internal/redistest"
	"github.com/headroom/headroom/quota"
)

// Instances of different releases must meet on one key and read each other's
// values. A change that fails this test needs a new format version.
func TestStoredFormat(t *testing.T) {
	t.Parallel()
	const second, slice, micros = 4102444800, 41024448002, 4102444800_250000
	server := redistest.Start(t)
	store := redistest.Open(t, server.URL)
	store.UseSetClock()
	store.SetClock(time.UnixMicro(micros))
	for _, c := range []struct {
		config quota.Config
		hash   string
		fields []float64
	}{
		{quota.Config{Algorithm: quota.TokenBucket}, "94517259a9292306726246f3b4b903d5", []float64{3, 0, 0}},
		{quota.Config{Algorithm: quota.FixedWindow}, "ca475a7f8fdf6abe82dc530b551b9369", []float64{second, 3, 0}},
		{quota.Config{Algorithm: quota.WeightedWindow}, "a0a949590eca90395c6eac4b059446ce", []float64{second, 3, 0}},
		{quota.Config{Algorithm: quota.SlidingLog}, "9f9035686a57ce0794e9a7a0df4b0cf4", []float64{0, 0, 0}},
		{quota.Config{Algorithm: quota.SlidingWindow}, "bef9ce297daf5965ddb13ed1df6b95e8", []float64{slice, 0, 0, 0, 0, 3, 0, 0, 0, 0, 0, 0, 0}},
		{quota.Config{Algorithm: quota.Pacing}, "9c82c58c04b71a7bf89c23852542fd8c", []float64{3, 0, 0}},
		{quota.Config{Algorithm: quota.WarmUp}, "f107afbada5a27e6dd3588a8a999dd12", []float64{slice, 0, 1e6, 0, 0, 3, 0, 0, 0, 0, 0, 0, 0}},
		{quota.Config{Algorithm: quota.WarmUp, MaxWait: time.Millisecond}, "94be175db1faab8607544023c3f8536f", []float64{9, 0, 1.2e6}},
	} {
		c.config.Name, c.config.Rate, c.config.Store = "big partner", quota.PerSecond(10), store
		limiter, key := must(quota.New(c.config)), "headroom:v1:limit:big+partner:{"+c.hash+"}"
		value := string(must(binary.Append(nil, binary.LittleEndian, append([]float64{micros, 0, 3}, c.fields...))))
		var log []string
		if c.config.Algorithm == quota.SlidingLog {
			log = slices.Repeat([]string{strconv.FormatInt(micros, 10)}, 3)
		}

		limiter.Take(t.Context(), "acme", 3)
		gotValue, gotLog := server.Client.Get(t.Context(), key).Val(), server.Client.LRange(t.Context(), key+":log", 0, -1).Val()
		if gotValue != value || !slices.Equal(gotLog, log) {
			t.Errorf("%v wrote %x and %v, want %x and %v", c.config.Algorithm, gotValue, gotLog, value, log)
		}

		server.Do("DEL", key, key+":log")
		server.Do("SET", key, value)
		for _, stamp := range log {
			server.Do("RPUSH", key+":log", stamp)
		}
		left := 7
		if c.config.Algorithm == quota.Pacing || c.config.Algorithm == quota.WarmUp {
			left = 0
		}
		expectAllowed(t, limiter, "acme", 8, left)
	}
}

func TestSlowBucketOutlivesItsRefillAndDamage(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	limiter := limiterOn(t, redistest.Open(t, server.URL), quota.Config{Rate: quota.PerSecond(1), Burst: 100})
	if err := limiter.Take(t.Context(), "", 100); err != nil {
		t.Fatal(err)
	}
	key := server.Client.Keys(t.Context(), "headroom:v1:limit:*").Val()[0]
	if life := server.Client.PTTL(t.Context(), key).Val(); life < 90*time.Second {
		t.Errorf("a bucket that takes 100s to refill expires in %v", life)
	}
	server.Do("SET", key, "damaged")
	expectAllowed(t, limiter, "", 1, 1)
}
