package main

import (
	"regexp"
	"strings"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/cog/variants"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

// The data source is a variable, because provisioning does not fill in __inputs.
var datasource = common.DataSourceRef{Type: new("prometheus"), Uid: new("${datasource}")}

var selector = regexp.MustCompile(`(headroom_\w+)(?:\{([^}]*)\})?`)

// scoped limits every metric in a query to the dashboard's variables, and expands "[]".
func scoped(query string) string {
	query = selector.ReplaceAllString(query, `$1{job=~"$$job", instance=~"$$instance", guard=~"$$guard", $2}`)
	return strings.NewReplacer(", }", "}", "[]", "[$__rate_interval]").Replace(query)
}

// line is one query of a panel.
type line struct{ legend, query string }

func (l line) target(position int) *prometheus.DataqueryBuilder {
	return prometheus.NewDataqueryBuilder().RefId(string(rune('A' + position))).Datasource(datasource).
		Expr(scoped(l.query)).LegendFormat(l.legend)
}

// chart is a third of a row.
func chart(title, unit, description string, lines ...line) *timeseries.PanelBuilder {
	var targets []cog.Builder[variants.Dataquery]
	for i, l := range lines {
		targets = append(targets, l.target(i).Range())
	}
	return timeseries.NewPanelBuilder().Title(title).Description(description).Datasource(datasource).
		Span(8).Height(8).Unit(unit).Min(0).Targets(targets).
		Legend(common.NewVizLegendOptionsBuilder().ShowLegend(true).
			DisplayMode(common.LegendDisplayModeList).Placement(common.LegendPlacementBottom)).
		Tooltip(common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeMulti).Sort(common.SortOrderDescending))
}

// figure is a sixth of a row: one value as it is now, which turns red at alarm.
func figure(title, unit, description string, alarm float64, l line) *stat.PanelBuilder {
	steps := []dashboard.Threshold{{Color: "green"}, {Value: &alarm, Color: "red"}}
	return stat.NewPanelBuilder().Title(title).Description(description).Datasource(datasource).
		Span(4).Height(4).Unit(unit).NoValue("-").WithTarget(l.target(0).Instant()).
		ColorMode(common.BigValueColorModeValue).GraphMode(common.BigValueGraphModeNone).
		ReduceOptions(common.NewReduceDataOptionsBuilder().Calcs([]string{"lastNotNull"})).
		Thresholds(dashboard.NewThresholdsConfigBuilder().Mode(dashboard.ThresholdsModeAbsolute).Steps(steps))
}

// variable chooses among a label's values, on the series that match filter.
func variable(label, filter string) *dashboard.QueryVariableBuilder {
	query := "label_values(headroom_mode" + filter + ", " + label + ")"
	return dashboard.NewQueryVariableBuilder(label).Datasource(datasource).
		Query(dashboard.StringOrMap{String: &query}).Refresh(dashboard.VariableRefreshOnTimeRangeChanged).
		Multi(true).IncludeAll(true).AllValue(".*")
}

func annotation(name, color, text, query string) *dashboard.AnnotationQueryBuilder {
	return dashboard.NewAnnotationQueryBuilder().Name(name).Datasource(datasource).Enable(true).IconColor(color).
		Expr(scoped(query)).Step("15s").TitleFormat(name).TextFormat(text)
}
