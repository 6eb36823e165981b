package quota

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/quota/internal/meter"
)

const (
	defaultMaxKeys    = 250_000
	defaultPacingWait = 500 * time.Millisecond
	defaultColdFactor = 3
	maxColdFactor     = 1000
	defaultWarmUp     = 10 * time.Second
)

// NoWait as Config.MaxWait makes pacing refuse any request that it would have to delay.
const NoWait time.Duration = -1

// Config describes a Limiter. Only Rate is needed.
type Config struct {
	// Name appears in refusals and telemetry. A limit with a Store needs one:
	// instances share the count of limits that have the same name and rate.
	Name string
	Rate Rate
	// Algorithm is TokenBucket by default.
	Algorithm Algorithm
	// Burst is a token bucket's capacity. Default: the rate's count.
	Burst int64
	// MaxWait is how long a token bucket, pacing or a warm-up may delay a request
	// rather than refuse it. A deadline shortens it. It makes a warm-up pace its
	// requests. Default: none, and 500 ms for pacing.
	MaxWait time.Duration
	// WarmUp is how long that algorithm takes to reach the rate. Default: 10 s.
	WarmUp time.Duration
	// ColdFactor is how many times slower than the rate a warm-up starts. Default: 3.
	ColdFactor float64

	// Key gives each of its values a count of its own. Default: one count for
	// all requests. Allow, Take and Wait are given their key and ignore this.
	Key Key
	// Except gives some keys another rate. They are never forgotten.
	Except map[string]Rate
	// ExceptBurst gives keys in Except a burst. Default: Burst, in proportion to their rate.
	ExceptBurst map[string]int64
	// ShareRest makes the keys that are not in Except share one count.
	ShareRest bool
	// MaxKeys bounds the keys that are tracked. Default: 250,000.
	MaxKeys int

	// When chooses the requests that the limit covers. Default: all.
	When Condition
	// Cost gives the units that a request takes, at least 1. Default: Request.Cost.
	Cost func(context.Context, *admit.Request) int64
	// Shadow counts what would be refused, but refuses and delays nothing.
	Shadow bool
	// Store shares the count between instances. Default: this process counts alone.
	Store Store
	// Sharing is how the Store is asked. Default: Auto.
	Sharing Sharing
	// OnFailure applies while the Store is down. Default: LocalShare.
	OnFailure Failure
}

func (c *Config) validate() error {
	if c.Algorithm > WarmUp {
		return fmt.Errorf("Algorithm is %d; use one of the package's constants", c.Algorithm)
	}
	if err := cmp.Or(c.Rate.validate("Rate", c.Algorithm), c.validateBurst("Burst", c.Burst), c.Key.err); err != nil {
		return err
	}
	switch {
	case c.MaxWait < NoWait || c.MaxWait > maxPeriod:
		return fmt.Errorf("MaxWait is %v; set it to a time up to 366 days, or to NoWait", c.MaxWait)
	case c.MaxWait > 0 && c.Algorithm != TokenBucket && c.Algorithm != Pacing && c.Algorithm != WarmUp:
		return fmt.Errorf("MaxWait is set, but %v never delays; leave it out, or use pacing or a token bucket", c.Algorithm)
	case c.WarmUp < 0 || c.WarmUp > maxPeriod:
		return fmt.Errorf("WarmUp is %v; set it to a time up to 366 days, or leave it out", c.WarmUp)
	case c.ColdFactor != 0 && !(c.ColdFactor > 1 && c.ColdFactor <= maxColdFactor):
		return fmt.Errorf("ColdFactor is %v; set it above 1 and up to %d, or leave it out", c.ColdFactor, maxColdFactor)
	case (c.WarmUp != 0 || c.ColdFactor != 0) && c.Algorithm != WarmUp:
		return fmt.Errorf("WarmUp or ColdFactor is set, but %v does not warm up; leave it out or use warm_up", c.Algorithm)
	case c.MaxKeys < 0:
		return fmt.Errorf("MaxKeys is %d; set it to 1 or more, or leave it out", c.MaxKeys)
	case c.Sharing > Leased || c.OnFailure > RefuseAll:
		return errors.New("Sharing or OnFailure is unknown; use the package's constants")
	case c.Sharing == Leased && (c.Algorithm == SlidingLog || c.Algorithm == WeightedWindow || c.maxWait() > 0):
		return errors.New("a sliding log, a weighted window or a limit that delays requests cannot be leased; make it exact, or use a token bucket with no wait")
	case c.Store != nil && c.Name == "":
		return errors.New("a limit with a Store has no Name; give it the same one on every instance")
	}
	return nil
}

func (c *Config) validateBurst(field string, burst int64) error {
	switch {
	case burst < 0 || burst > maxCount:
		return fmt.Errorf("%s is %d; set it from 1 to %d, or leave it out", field, burst, int64(maxCount))
	case burst != 0 && c.Algorithm != TokenBucket:
		return fmt.Errorf("%s is set, but %v has no burst; leave it out or use a token bucket", field, c.Algorithm)
	}
	return nil
}

// exceptions describes the counter of each key in Except.
func (c *Config) exceptions() (map[string]meter.Spec, error) {
	for key := range c.ExceptBurst {
		if _, ok := c.Except[key]; !ok {
			return nil, fmt.Errorf("ExceptBurst has %q, but Except has not; give it a rate there", key)
		}
	}
	specs := make(map[string]meter.Spec, len(c.Except))
	for key, rate := range c.Except {
		burst, index := c.ExceptBurst[key], fmt.Sprintf("[%q]", key)
		if err := cmp.Or(rate.validate("Except"+index, c.Algorithm), c.validateBurst("ExceptBurst"+index, burst)); err != nil {
			return nil, err
		}
		if burst == 0 && c.Burst > 0 && c.Rate.Count > 0 {
			scale := float64(rate.Count) / float64(c.Rate.Count) * float64(c.Rate.Per) / float64(rate.Per)
			burst = int64(min(max(math.Round(float64(c.Burst)*scale), 1), maxCount))
		}
		specs[key] = c.spec(rate, burst, 1)
	}
	return canonicalKeys(c.Key, specs)
}

func (c *Config) maxWait() time.Duration {
	if c.Algorithm == Pacing && c.MaxWait == 0 {
		return defaultPacingWait
	}
	return max(c.MaxWait, 0)
}

func (c *Config) spec(rate Rate, burst int64, maxKeys int) meter.Spec {
	limit := meter.Limit{
		Algorithm: c.Algorithm, Count: rate.Count, Per: rate.Per, Burst: cmp.Or(burst, rate.Count), Paced: c.Algorithm == Pacing,
	}
	if c.Algorithm == WarmUp {
		limit.WarmUp, limit.ColdFactor = cmp.Or(c.WarmUp, defaultWarmUp), cmp.Or(c.ColdFactor, defaultColdFactor)
		limit.Paced = c.MaxWait > 0
	}
	spec := meter.Spec{Limit: limit, MaxKeys: maxKeys}
	if c.Store != nil {
		spec.Name, spec.Waits, spec.Sharing, spec.OnFailure = c.Name, c.maxWait() > 0, c.Sharing, c.OnFailure
	}
	return spec
}

func (c *Config) describe() string {
	text := c.Rate.String()
	if !c.ShareRest {
		text += c.Key.forEach()
	}
	if c.Algorithm != TokenBucket {
		text += ", " + c.Algorithm.String()
	}
	if c.Burst > 0 {
		text += fmt.Sprintf(", burst %d", c.Burst)
	}
	return text
}

func configError(name string, err error) error {
	if name == "" {
		return fmt.Errorf("quota: %w", err)
	}
	return fmt.Errorf("quota %q: %w", name, err)
}
