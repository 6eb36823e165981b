package headroomotel

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/telemetry/internal/metrics"
)

func annotateSpans(guard *headroom.Guard) (stop func()) {
	return guard.Observe(func(ctx context.Context, decision admit.Decision) {
		if span := trace.SpanFromContext(ctx); span.IsRecording() {
			span.SetAttributes(spanAttributes(guard.Name(), &decision)...)
		}
	})
}

func spanAttributes(guard string, decision *admit.Decision) []attribute.KeyValue {
	attributes := append(make([]attribute.KeyValue, 0, 7),
		attribute.String("headroom.guard", guard),
		attribute.String("headroom.route", metrics.ValidText(decision.Route)),
		attribute.String("headroom.priority", decision.Priority.String()),
		attribute.String("headroom.decision", verdict(decision)),
		attribute.Float64("headroom.wait_seconds", decision.Waited.Seconds()),
	)
	if refusal := decision.Refusal; refusal != nil {
		attributes = append(attributes,
			attribute.String("headroom.reason", metrics.ValidText(string(refusal.Reason))),
			attribute.String("headroom.rule", metrics.ValidText(refusal.Rule)),
		)
	}
	return attributes
}

func verdict(decision *admit.Decision) string {
	switch {
	case decision.Cancelled:
		return "cancelled"
	case decision.Shadow:
		return "shadow_refused"
	case decision.Refusal != nil:
		return "refused"
	}
	return "admitted"
}
