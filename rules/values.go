package rules

import (
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/headroom/headroom/quota"
)

// Strings is a list that a file may also give as one value.
type Strings []string

// IsZero is false for an empty list, which is not the same as none.
func (s Strings) IsZero() bool { return s == nil }

// MarshalYAML prints a list on one line, and a list of one as that value.
func (s Strings) MarshalYAML() (any, error) {
	if len(s) == 1 {
		return s[0], nil
	}
	list := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
	for _, text := range s {
		item := new(yaml.Node)
		item.SetString(text)
		list.Content = append(list.Content, item)
	}
	return list, nil
}

// Duration is a time with its unit, such as 200ms, 10s or 1h30m.
type Duration time.Duration

var timeUnits = map[string]time.Duration{
	"msec": time.Millisecond, "millisecond": time.Millisecond,
	"sec": time.Second, "second": time.Second,
	"min": time.Minute, "minute": time.Minute,
	"hr": time.Hour, "hour": time.Hour,
	"d": 24 * time.Hour, "day": 24 * time.Hour,
}

// parseDuration reads what time.ParseDuration does, and also days and units spelt out.
func parseDuration(text string) (time.Duration, bool) {
	text = squeeze(text)
	if duration, err := time.ParseDuration(text); err == nil {
		return duration, duration >= 0
	}
	number := strings.TrimRight(text, "abcdefghijklmnopqrstuvwxyz")
	unit, known := timeUnits[strings.TrimSuffix(text[len(number):], "s")]
	count, ok := parseNumber(number)
	duration := math.Round(count * float64(unit))
	return time.Duration(duration), known && ok && duration < math.MaxInt64
}

// UnmarshalText reads a duration.
func (d *Duration) UnmarshalText(text []byte) error {
	duration, ok := parseDuration(string(text))
	if !ok {
		return fmt.Errorf("%s is not a duration; write a number and a unit, such as 200ms or 10s", quote(string(text)))
	}
	*d = Duration(duration)
	return nil
}

func (d Duration) value() time.Duration { return time.Duration(d) }

func (d Duration) String() string {
	text := time.Duration(d).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// MarshalText prints the duration.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// Rate is a count for each period. The zero value is no rate, and a zero count with a period refuses everything.
type Rate struct {
	Count int64
	Per   time.Duration
}

// IsZero reports whether no rate is set.
func (r Rate) IsZero() bool { return r == Rate{} }

// UnmarshalText reads a rate such as 50/s, 5/10s or 1000 per minute.
func (r *Rate) UnmarshalText(text []byte) error {
	count, period, _ := strings.Cut(strings.Replace(squeeze(string(text)), "per", "/", 1), "/")
	if period != "" && period[0] > '9' {
		period = "1" + period
	}
	per, ok := parseDuration(period)
	if !ok || per == 0 {
		return fmt.Errorf("%s is not a rate; write a count and a period, such as 50/s, 1000/m or 5/10s", quote(string(text)))
	}
	whole, err := strconv.ParseUint(strings.ReplaceAll(count, "_", ""), 10, 63)
	if err != nil {
		return fmt.Errorf("the count in %s is not a whole number; %s", quote(string(text)), wholeRateHint(count, per))
	}
	*r = Rate{int64(whole), per}
	return nil
}

// wholeRateHint does not simply convert a fraction: 5/2s is the mean of 2.5/s, but allows a larger burst.
func wholeRateHint(count string, per time.Duration) string {
	if _, ok := parseNumber(count); ok && len(count) < 10 {
		if ratio, ok := new(big.Rat).SetString(count); ok && !ratio.IsInt() && per <= time.Hour && ratio.Denom().Int64() <= 1000 {
			return fmt.Sprintf("use a longer period, as in %v", Rate{ratio.Num().Int64(), per * time.Duration(ratio.Denom().Int64())})
		}
	}
	return "write digits only, as in 1000/s"
}

func (r Rate) String() string { return quota.Rate(r).String() }

// MarshalText prints the rate.
func (r Rate) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// Percent is a share, where 0.7 is written 70%.
type Percent float64

// UnmarshalText reads 70% or 0.7. A bare number above 1 could be either, and is an error.
func (p *Percent) UnmarshalText(text []byte) error {
	number, percent := strings.CutSuffix(squeeze(string(text)), "%")
	if percent {
		number += "e-2" // exact, where dividing by 100 is not
	}
	share, ok := parseNumber(number)
	if !ok || share > 1 && !percent {
		return fmt.Errorf("%s is not a share; write a percentage with its sign, such as 70%%", quote(string(text)))
	}
	*p = Percent(share)
	return nil
}

func (p Percent) String() string { return strconv.FormatFloat(float64(p)*100, 'g', 12, 64) + "%" }

// MarshalText prints the share as a percentage.
func (p Percent) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// Exception is the quota of one value of a key. Set Rate for a limit on rate,
// Concurrency for a limit on concurrency, or Unlimited.
type Exception struct {
	Rate Rate
	// Burst is the capacity of a token bucket. Default: the count of Rate, or if the
	// limit sets a burst, that in proportion to the two rates.
	Burst       int64
	Concurrency int
	Unlimited   bool
}

// UnmarshalText reads "10/s", "10/s burst 20", "5" or "unlimited".
func (e *Exception) UnmarshalText(text []byte) error {
	*e = Exception{Unlimited: squeeze(string(text)) == "unlimited"}
	if e.Unlimited {
		return nil
	}
	if concurrency, err := strconv.ParseUint(string(text), 10, 31); err == nil {
		e.Concurrency = int(concurrency)
		return nil
	}
	rate, burst, hasBurst := strings.Cut(strings.ToLower(string(text)), "burst")
	if hasBurst {
		count, err := strconv.ParseUint(strings.TrimSpace(burst), 10, 63)
		if err != nil {
			return fmt.Errorf("the burst in %s is not a whole number; write it as in 10/s burst 20", quote(string(text)))
		}
		e.Burst = int64(count)
	}
	return e.Rate.UnmarshalText([]byte(rate))
}

// MarshalYAML prints the exception.
func (e Exception) MarshalYAML() (any, error) {
	switch {
	case e.Unlimited:
		return "unlimited", nil
	case e.Rate.IsZero():
		return e.Concurrency, nil
	case e.Burst != 0:
		return fmt.Sprintf("%v burst %d", e.Rate, e.Burst), nil
	}
	return e.Rate, nil
}

// squeeze drops the spaces and the case of a value in which neither matters.
func squeeze(text string) string { return strings.ToLower(strings.Join(strings.Fields(text), "")) }

// parseNumber reads a finite number that is not negative.
func parseNumber(text string) (float64, bool) {
	number, err := strconv.ParseFloat(text, 64)
	return number, err == nil && number >= 0 && !math.IsInf(number, 0)
}
