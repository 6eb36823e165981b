package console

import (
	"fmt"
	"slices"

	"github.com/headroom/headroom/admit"
)

// view is all that the page shows. The wording is made here, so the page only
// places text. Times are Unix milliseconds, which it shows in the reader's zone.
type view struct {
	Guard string `json:"guard"`
	Mode  string `json:"mode"`
	Time  int64  `json:"time"`
	// A reader sends Recording and PointCount back to get only newer points.
	Recording  string  `json:"recording"`
	PointCount int     `json:"pointCount"`
	KeptPoints int     `json:"keptPoints"`
	Points     []point `json:"points"`

	Verdict      verdict  `json:"verdict"`
	Warnings     []string `json:"warnings"`
	Tables       []table  `json:"tables"`
	Events       []line   `json:"events"`
	Moves        []line   `json:"moves"`
	RulesVersion string   `json:"rulesVersion"`
	// Editable says that a token would unlock something.
	Editable bool      `json:"editable"`
	Controls *controls `json:"controls"`
}

// line is an event.
type line struct {
	Time int64  `json:"time"`
	Text string `json:"text"`
}

// controls are the positions of the switches. Null is "follows the load".
type controls struct {
	Pinned   *int             `json:"pinned"`
	Features []featureControl `json:"features"`
}

type featureControl struct {
	Name string `json:"name"`
	On   *bool  `json:"on"`
}

func (c *Console) view(r recording) view {
	now := r.window.to
	v := view{
		Guard: now.Guard, Mode: now.Mode.String(), Time: now.Time.UnixMilli(),
		Recording: r.id, PointCount: r.pointCount, KeptPoints: keptPoints, Points: r.points,
		Verdict: judge(r), Warnings: warnings(now), Tables: tables(r.window),
		Events: lines(r.events), Moves: lines(r.moves), RulesVersion: now.Rules.Version,
		Editable: c.config.token != "" && (c.config.rules != nil || c.config.switches != nil),
	}
	if v.Editable && c.config.switches != nil {
		v.Controls = controlsOf(&now.Degradation)
	}
	return v
}

func controlsOf(state *admit.DegradationState) *controls {
	c := &controls{}
	if state.Pinned {
		c.Pinned = &state.Level
	}
	for _, feature := range state.Features {
		control := featureControl{Name: feature.Name}
		if feature.Overridden {
			control.On = &feature.On
		}
		c.Features = append(c.Features, control)
	}
	return c
}

// lines returns the events, newest first.
func lines(events []admit.Event) (lines []line) {
	for _, event := range slices.Backward(events) {
		text := event.Message
		if text == "" {
			text = fmt.Sprintf("%s %s %s -> %s: %s", event.Kind, event.Subject, event.Old, event.New, event.Reason)
		}
		lines = append(lines, line{event.Time.UnixMilli(), text})
	}
	return lines
}

// warnings are what needs attention although it may refuse no incoming request.
func warnings(now *admit.Snapshot) (warnings []string) {
	add := func(format string, values ...any) { warnings = append(warnings, fmt.Sprintf(format, values...)) }
	if now.Rules.Error != "" {
		add("The latest rules could not be loaded, so the earlier ones stay in force: %s", now.Rules.Error)
	}
	for _, store := range now.Rules.Stores {
		if !store.DownSince.IsZero() {
			add("%s has been down for %s, so shared limits are not counted across instances: %s", store.Name, formatAge(now.Time.Sub(store.DownSince)), store.Error)
		}
	}
	if open := openBreakers(now); len(open) > 0 {
		add("Breakers that are not closed: %s.", formatList(open))
	}
	if level := now.Degradation; level.Pinned {
		add("The degradation level is pinned at %d, and does not follow the load.", level.Level)
	} else if level.Level > 0 {
		add("The service is degraded to level %d.", level.Level)
	}
	if off := featuresOff(now); len(off) > 0 {
		add("Features that are off: %s.", formatList(off))
	}
	return warnings
}

func openBreakers(now *admit.Snapshot) (names []string) {
	for _, breaker := range now.Outgoing.Breakers {
		if breaker.State != "closed" {
			names = append(names, breaker.Name)
		}
	}
	return names
}

func featuresOff(now *admit.Snapshot) (names []string) {
	for _, feature := range now.Degradation.Features {
		if !feature.On {
			names = append(names, feature.Name)
		}
	}
	return names
}
