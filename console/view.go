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
