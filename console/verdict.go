package console

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/headroom/headroom/admit"
)

// verdict is the top of the page: what an engineer must learn in ten seconds.
type verdict struct {
	// Tone is "calm", "warning", "alarm" or "idle".
	Tone     string `json:"tone"`
	Headline string `json:"headline"`
	Facts    []fact `json:"facts"`
}

// fact is a labelled answer. The page shows Time, if there is one, before its lines.
type fact struct {
	Label string   `json:"label"`
	Time  int64    `json:"time,omitempty"`
	Lines []string `json:"lines"`
}

func judge(r recording) verdict {
	now := r.window.to
	if now.Mode == admit.Off {
		return verdict{Tone: "idle", Headline: "Off: every request passes, uncounted"}
	}
	if r.pointCount == 0 {
		return verdict{Tone: "idle", Headline: "Taking the first reading"}
	}
	// What is really refused comes before what a shadow would refuse.
	refusals := r.window.refusals()
	shadow := !slices.ContainsFunc(refusals, func(r refusalRate) bool { return !r.shadow })
	refusals = slices.DeleteFunc(refusals, func(r refusalRate) bool { return r.shadow != shadow })
	routes, sum := r.window.routes()
	if len(refusals) == 0 {
		return calm(r, sum)
	}

	v := verdict{Tone: "warning"}
	refused := func(r rates) float64 { return r.refused }
	verb := "Refusing"
	if shadow {
		refused, verb = func(r rates) float64 { return r.wouldRefuse }, "Shadow: would refuse"
	}
	v.Headline = fmt.Sprintf("%s %s of requests", verb, formatShare(refused(sum), sum.arrived))

	causes := rank(refusals)
	lead := causes[0]
	if isOverload(lead.reason) && !shadow {
		v.Tone = "alarm"
	}
	var why, remedies []string
	for _, c := range causes {
		explained := explain(r, c)
		why, remedies = append(why, explained.why...), append(remedies, explained.remedies...)
	}
	since := began(r, lead)
	v.Facts = []fact{
		{Label: "What", Lines: what(routes, refusals, sum, refused)},
		{Label: "Why", Lines: firstFew(why)},
		{Label: "Since", Time: since.UnixMilli(), Lines: []string{formatAge(now.Time.Sub(since)) + " ago"}},
		{Label: "To end it", Lines: firstFew(remedies)},
	}
	return v
}

func calm(r recording, sum rates) verdict {
	now := r.window.to
	last := fact{Label: "Last refusal", Lines: []string{"None in the last " + formatAge(now.Time.Sub(r.began))}}
	var latest time.Time
	for c, spell := range r.spells {
		if !c.shadow && spell.last.After(latest) {
			latest = spell.last
			last.Time, last.Lines = latest.UnixMilli(), []string{formatAge(now.Time.Sub(latest)) + " ago"}
		}
	}
	room := []string{"This process: " + formatShare(now.Saturation.Local, 1) + " of its CPU"}
	if now.Saturation.Downstream > 0 {
		room = append(room, "Downstream: "+formatShare(now.Saturation.Downstream, 1)+" of its last learnt capacity")
	}
	traffic := []string{formatNumber(sum.arrived) + " requests a second", fmt.Sprint(now.InFlight, " in flight")}
	if sum.failed > 0 {
		traffic = append(traffic, formatShare(sum.failed, sum.ended())+" end without success")
	}
	headline := "Not refusing"
	if now.Mode == admit.Shadow {
		headline = "Shadow: would refuse nothing"
	}
	return verdict{"calm", headline, []fact{{Label: "Traffic", Lines: traffic}, {Label: "In use", Lines: room}, last}}
}

// isOverload tells a service in trouble from rules that are doing their job.
func isOverload(reason admit.Reason) bool {
	return reason == admit.ReasonOverload || reason == admit.ReasonDeadline || reason == admit.ReasonSystem
}

// rank returns each cause once: overload first, then the most frequent.
func rank(refusals []refusalRate) (causes []cause) {
	for _, overload := range []bool{true, false} {
		for _, r := range refusals {
			if isOverload(r.reason) == overload && !slices.Contains(causes, r.cause) {
				causes = append(causes, r.cause)
			}
		}
	}
	return causes
}

func began(r recording, lead cause) time.Time {
	since := r.spells[lead].first
	if last := r.spells[lead].last; last.Before(r.window.from.Time) {
		// The spell is newer than the last sample.
		since = r.window.to.Time
	}
	if lead.reason == admit.ReasonOverload || lead.reason == admit.ReasonDeadline {
		// The gate may know of a start from before the console's.
		for _, group := range r.window.to.Groups {
			if !group.RefusingSince.IsZero() && group.RefusingSince.Before(since) {
				since = group.RefusingSince
			}
		}
	}
	return since
}

func what(routes []routeRates, refusals []refusalRate, sum rates, refused func(rates) float64) []string {
	routes = slices.DeleteFunc(routes, func(r routeRates) bool { return refused(r.rates) == 0 })
	slices.SortStableFunc(routes, func(a, b routeRates) int { return cmp.Compare(refused(b.rates), refused(a.rates)) })
	var lines []string
	for _, route := range routes {
		lines = append(lines, formatShare(refused(route.rates), route.arrived)+" of "+routeName(route.Name))
	}
	var critical float64
	for _, r := range refusals {
		if r.priority == admit.Critical {
			critical += r.perSecond
		}
	}
	priorities := "None is critical."
	if critical > 0 {
		priorities = formatShare(critical, refused(sum)) + " of them are critical."
	}
	return append(firstFew(lines), fmt.Sprintf("%s of %s requests a second.\n%s", formatNumber(refused(sum)), formatNumber(sum.arrived), priorities))
}

// firstFew returns the first distinct lines, and says how many it left out.
func firstFew(lines []string) (few []string) {
	const most = 3
	seen := map[string]bool{}
	for _, line := range lines {
		if !seen[line] && len(few) < most {
			few = append(few, line)
		}
		seen[line] = true
	}
	if more := len(seen) - len(few); more > 0 {
		few = append(few, fmt.Sprintf("and %d more", more))
	}
	return few
}
