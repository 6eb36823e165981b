package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/headroom/headroom/rules"
)

// ruleShare is the part of the capacity that the suggested rule admits. The rest is for bursts and bad days.
const ruleShare = 0.7

type capacityReport struct {
	Capacity  float64   `json:"capacity_per_second"`
	LimitedBy searchEnd `json:"limited_by"`
	Note      string    `json:"note,omitempty"`
	Target    float64   `json:"target_seconds"`
	RuleRate  float64   `json:"rule_per_second"`
	Rule      string    `json:"rule"`
	// Curve is every step, by rate.
	Curve []capacityStep `json:"curve"`
}

func newCapacityReport(found capacityFound, request *http.Request) (capacityReport, error) {
	capacity := math.Round(found.rate*10) / 10
	rate := rules.Rate{Count: int64(math.Round(ruleShare * capacity)), Per: time.Second}
	limit := rules.Limit{Name: "capacity", Match: rules.Strings{patternOf(request)}, Rate: rate}
	if rate.Count < 10 {
		// The default burst would be a whole minute's requests.
		limit.Rate, limit.Burst = rules.Rate{Count: int64(math.Round(60 * ruleShare * capacity)), Per: time.Minute}, max(rate.Count, 1)
	}
	rule, err := (&rules.File{Version: 1, Limits: []rules.Limit{limit}}).YAML()
	return capacityReport{
		Capacity: capacity, LimitedBy: found.end, Note: found.end.note(), Target: found.target.Seconds(),
		RuleRate: float64(limit.Rate.Count) / limit.Rate.Per.Seconds(), Rule: string(rule),
		Curve: slices.SortedStableFunc(slices.Values(found.steps), func(a, b capacityStep) int { return cmp.Compare(a.Rate, b.Rate) }),
	}, err
}

// patternOf returns the ServeMux pattern that matches the request's path and no other.
func patternOf(request *http.Request) string {
	escaped := cmp.Or(request.URL.EscapedPath(), "/")
	if strings.HasSuffix(escaped, "/") {
		escaped += "{$}"
	}
	return request.Method + " " + path.Clean(escaped)
}

func (e searchEnd) note() string {
	switch e {
	case endGenerator:
		return "The load generator, not the service, was the limit: it fell behind or ran out of sockets. " +
			"The service may do more. Run this on a machine with idle CPUs, and check ulimit -n."
	case endMaxRate:
		return "The service kept up with the highest rate allowed, and may do more. Raise --max-rate."
	case endMaxTime:
		return "Time ran out before the search was over, so the rate is rough. Raise --max-time."
	case endUnwell:
		return "The service did not recover from an overload, so the search stopped and the rate is rough. Check on the service."
	case endInterrupt:
		return "The search was interrupted, so the rate is rough."
	}
	return ""
}

func (r capacityReport) writeJSON(out io.Writer) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}

func (r capacityReport) writeText(out io.Writer) error {
	const barWidth = 20
	var text strings.Builder
	fmt.Fprintf(&text, "\n%-*s%s\n", barWidth, "on time, a second", capacityStepHeader)
	for _, step := range r.Curve {
		bar := strings.Repeat("#", min(barWidth, int(math.Ceil(barWidth*step.goodput()/r.Capacity))))
		fmt.Fprintf(&text, "%-*s%v\n", barWidth, bar, step)
	}
	fmt.Fprintf(&text, "\nCapacity: %v requests a second, on time within %v ms.\n", r.Capacity, math.Round(r.Target*1e6)/1e3)
	if r.Note != "" {
		fmt.Fprintln(&text, r.Note)
	}
	fmt.Fprintf(&text, "\nA rule at %.0f%% of it:\n\n%s", 100*ruleShare, r.Rule)
	_, err := io.WriteString(out, text.String())
	return err
}
