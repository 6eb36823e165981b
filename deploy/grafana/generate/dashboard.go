package main

import (
	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/units"
)

type panels = []cog.Builder[dashboard.Panel]

//nolint:staticcheck // only recent Grafanas read the v2 schema, and all read this one
func newDashboard() *dashboard.DashboardBuilder {
	board := dashboard.NewDashboardBuilder("Headroom").Uid("headroom").Tags([]string{"headroom"}).
		Description("Whether Headroom is refusing, what, why, since when, and how much more capacity would end it.").
		Time("now-30m", "now").Refresh("10s").Tooltip(dashboard.DashboardCursorSyncCrosshair).
		WithVariable(dashboard.NewDatasourceVariableBuilder("datasource").Type("prometheus")).
		WithVariable(variable("job", "")).
		WithVariable(variable("instance", `{job=~"$job"}`)).
		WithVariable(variable("guard", `{job=~"$job"}`)).
		// Not increase(), which misses the first count of a reason.
		Annotation(annotation("Cap changed", "orange", "{{guard}}: {{reason}}",
			`sum by (guard, reason) (headroom_limit_changes_total - (headroom_limit_changes_total offset $__interval or 0 * headroom_limit_changes_total) > 0)`)).
		Annotation(annotation("Rules changed", "blue", "{{guard}}: {{result}}",
			`sum by (guard, result) (headroom_rules_updates_total - headroom_rules_updates_total offset $__interval > 0)`))
	for _, row := range []struct {
		title  string
		panels panels
	}{
		{"Now", now()},
		{"Overload", overload()},
		{"Routes, tenants and workers", routes()},
		{"Rules and shared limits", limits()},
		{"Outgoing calls", outgoing()},
		{"Degradation", degradation()},
	} {
		board.WithRow(dashboard.NewRowBuilder(row.title))
		for _, panel := range row.panels {
			board.WithPanel(panel)
		}
	}
	return board
}

func now() panels {
	return panels{
		figure("Refused", units.PercentUnit, "The part of all requests that is being refused.", 0.01,
			line{"", `sum(rate(headroom_requests_total{result="refused"}[])) / (sum(rate(headroom_requests_total[])) > 0)`}),
		figure("Main reason", units.RequestsPerSecond, "The reason behind most refusals.", 0,
			line{"{{reason}}", `topk(1, sum by (reason) (rate(headroom_refusals_total{shadow="false"}[])) > 0)`}).
			TextMode(common.BigValueTextModeValueAndName),
		figure("Overloaded for", units.Seconds, "How long the longest overload has lasted.", 0,
			line{"", `time() - min(headroom_group_refusing_since_seconds > 0)`}),
		figure("Instances needed", "suffix:x", "Local saturation. 3 means three times as many instances as now.", 1,
			line{"", `avg(max by (job, instance) (headroom_saturation{bottleneck="local"}))`}).Decimals(2),
		figure("Downstream needed", "suffix:x", "Downstream saturation. More instances do not lower it: grow what requests wait on.", 1,
			line{"", `avg(max by (job, instance) (headroom_saturation{bottleneck="downstream"}))`}).Decimals(2),
		figure("Mode", units.Short, "Guards in each mode.", 0,
			line{"{{mode}}", `sum by (mode) (headroom_mode) > 0`}).
			TextMode(common.BigValueTextModeValueAndName).ColorMode(common.BigValueColorModeNone),
	}
}

func overload() panels {
	return panels{
		chart("Cap and in flight", units.Short, "Summed over instances. There is no cap until routes queue.",
			line{"{{guard}} cap", `sum by (guard) (headroom_limit > 0)`},
			line{"{{guard}} in flight under a cap", `sum by (guard) (headroom_inflight{group!="none"})`},
			line{"{{guard}} in flight under none", `sum by (guard) (headroom_inflight{group="none"})`},
			line{"{{guard}} waiting", `sum by (guard) (headroom_waiting)`}),
		chart("Goodput", units.RequestsPerSecond, "Under overload, success should hold level while the excess is refused.",
			line{"offered", `sum(rate(headroom_requests_total[]))`},
			line{"{{result}}", `sum by (result) (rate(headroom_requests_total[]))`}),
		chart("Refusals", units.RequestsPerSecond, "By reason and priority. Those in shadow were not enforced.",
			line{"{{reason}}, {{priority}}", `sum by (reason, priority) (rate(headroom_refusals_total{shadow="false"}[])) > 0`},
			line{"shadow: {{reason}}", `sum by (reason) (rate(headroom_refusals_total{shadow="true"}[])) > 0`}),
		chart("Latency and baseline", units.Seconds, "Of the capped groups. The baseline is the latency with no queue.",
			line{"{{guard}} {{group}} latency", `avg by (guard, group) (headroom_group_latency_seconds)`},
			line{"{{guard}} {{group}} baseline", `avg by (guard, group) (headroom_group_baseline_seconds)`}),
		chart("Saturation", units.Short, "Demand over capacity. Above 1, requests are refused.",
			line{"{{guard}} {{bottleneck}}", `avg by (guard, bottleneck) (headroom_saturation)`},
			line{"{{guard}} {{bottleneck}}, worst instance", `max by (guard, bottleneck) (headroom_saturation)`}),
		chart("Cap changes", units.OpsPerSecond, "By reason. The log and the console give each change's inputs.",
			line{"{{reason}}", `sum by (reason) (rate(headroom_limit_changes_total[])) > 0`}),
		chart("Wait for a slot", units.Seconds, "The mean wait of the requests that had to wait.",
			line{"{{guard}}", `sum by (guard) (rate(headroom_route_wait_seconds_total[])) / (sum by (guard) (rate(headroom_route_waits_total[])) > 0)`}),
		chart("CPU and memory", units.PercentUnit, "The worst instance, against its container's limits.",
			line{"CPU", `max(headroom_system_cpu_ratio)`},
			line{"this process's CPU", `max(headroom_system_own_cpu_ratio)`},
			line{"memory", `max(headroom_system_memory_ratio)`}),
		chart("Scheduler backlog", units.Short, "Runnable goroutines for each CPU, on the worst instance. It grows when the CPU runs out.",
			line{"backlog", `max(headroom_system_backlog)`}),
	}
}

func routes() panels {
	return panels{
		chart("Most refused routes", units.RequestsPerSecond, "The top ten.",
			line{"{{route}}", `topk(10, sum by (route) (rate(headroom_requests_total{result="refused"}[])) > 0)`}),
		chart("Busiest routes", units.RequestsPerSecond, "The top ten, by successes.",
			line{"{{route}}", `topk(10, sum by (route) (rate(headroom_requests_total{result="success"}[])) > 0)`}),
		chart("Latency over baseline", "suffix:x", "The ten routes that queue most. 1 means no queue.",
			line{"{{route}}", `topk(10, avg by (route) (headroom_route_latency_seconds / ignoring (otel_scope_page) headroom_route_baseline_seconds))`}),
		chart("Heaviest tenants", units.PercentUnit, "Each one's part of the requests, on the instance where it is largest.",
			line{"{{tenant}}", `topk(10, max by (tenant) (headroom_tenant_share_ratio))`}),
		chart("Tenants refused", units.PercentUnit, "The part of each heavy tenant's own requests that is refused.",
			line{"{{tenant}}", `topk(10, max by (tenant) (headroom_tenant_refused_ratio))`}),
		chart("Workers' caps", units.Short, "The parallelism that callers of Wait have found, summed over instances.",
			line{"{{guard}} {{group}}", `sum by (guard, group) (headroom_worker_limit)`}),
	}
}

func limits() panels {
	return panels{
		chart("Refused by rule", units.RequestsPerSecond, "The top ten. A rule in shadow counts what it would refuse.",
			line{"{{rule}}", `topk(10, sum by (rule) (rate(headroom_rule_decisions_total{result="refused"}[])) > 0)`}),
		chart("Passed by rule", units.RequestsPerSecond, "The top ten.",
			line{"{{rule}}", `topk(10, sum by (rule) (rate(headroom_rule_decisions_total{result="passed"}[])) > 0)`}),
		chart("Busiest key of each rule", units.Short, "Its recent requests. The console names the key.",
			line{"{{rule}} {{result}}", `topk(10, max by (rule, result) (headroom_rule_busiest_key))`}),
		chart("Rules in force", units.Short, "Instances on each version, and those whose latest rules were rejected.",
			line{"{{version}}", `count by (version) (headroom_rules_loaded_at_seconds)`},
			line{"rejected", `sum(headroom_rules_error)`}),
		chart("Store calls", units.OpsPerSecond, "Calls to the Redis behind shared limits.",
			line{"{{store}} calls", `sum by (store) (rate(headroom_store_calls_total[]))`},
			line{"{{store}} failures", `sum by (store) (rate(headroom_store_failures_total[]))`}),
		chart("Store down", units.Short, "Instances that cannot reach the store and decide alone.",
			line{"{{store}}", `sum by (store) (headroom_store_down)`}),
	}
}

func outgoing() panels {
	return panels{
		chart("Attempts", units.RequestsPerSecond, "Refused attempts were never sent.",
			line{"{{dependency}} {{result}}", `sum by (dependency, result) (rate(headroom_dependency_attempts_total[])) > 0`},
			line{"{{dependency}} retries", `sum by (dependency) (rate(headroom_dependency_retries_total[]))`}),
		chart("Dependency caps", units.Short, "Summed over instances. A cap of 0 means none.",
			line{"{{dependency}} cap", `sum by (dependency) (headroom_dependency_limit)`},
			line{"{{dependency}} in flight", `sum by (dependency) (headroom_dependency_inflight)`}),
		chart("Dependency latency", units.Seconds, "The recent mean of successes.",
			line{"{{dependency}}", `avg by (dependency) (headroom_dependency_latency_seconds)`}),
		chart("Throttle", units.PercentUnit, "The part of calls held back because the dependency refuses.",
			line{"{{dependency}}", `avg by (dependency) (headroom_dependency_throttle_ratio)`}),
		chart("Breakers not closed", units.Short, "Instances on which each breaker is open or half open. One in shadow refuses nothing.",
			line{"{{breaker}}", `sum by (breaker) (headroom_breaker_state{state!="closed", shadow="false"})`},
			line{"shadow: {{breaker}}", `sum by (breaker) (headroom_breaker_state{state!="closed", shadow="true"})`}),
		chart("Breaker refusals and trips", units.OpsPerSecond, "Calls that a breaker refused or in shadow would have, and times that it opened.",
			line{"{{breaker}} refusals", `sum by (breaker) (rate(headroom_breaker_refusals_total[]))`},
			line{"{{breaker}} trips", `sum by (breaker) (rate(headroom_breaker_trips_total[]))`}),
	}
}

func degradation() panels {
	return panels{
		chart("Level", units.Short, "From 0 (everything on) to 3, on the worst instance, with the load that it follows.",
			line{"level", `max(headroom_degradation_level)`},
			line{"load", `max(headroom_degradation_load)`},
			line{"pinned", `max(headroom_degradation_pinned)`}),
		chart("Features on", units.PercentUnit, "The part of instances on which each feature is on.",
			line{"{{feature}}", `avg by (feature) (headroom_feature_on)`}),
		chart("Fallback answers", units.RequestsPerSecond, "Degraded answers that callers got.",
			line{"{{fallback}} {{source}}", `sum by (fallback, source) (rate(headroom_fallback_answers_total[]))`}),
	}
}
