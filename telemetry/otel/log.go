package headroomotel

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/log"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/telemetry/internal/eventlog"
	"github.com/headroom/headroom/telemetry/internal/metrics"
)

func logEvents(guard *headroom.Guard, logger log.Logger) (stop func()) {
	return eventlog.Follow(guard, func(change eventlog.Record) {
		var record log.Record
		record.SetEventName("headroom." + metrics.ValidText(string(change.Kind)))
		record.SetTimestamp(change.Time)
		// slog's levels are OpenTelemetry's severities, shifted so that Info is 0.
		record.SetSeverity(log.SeverityInfo + log.Severity(change.Level()))
		record.SetSeverityText(change.Level().String())
		record.SetBody(attribute.StringValue(metrics.ValidText(change.Message)))
		for _, field := range change.Fields(guard.Name()) {
			record.AddAttributes(attribute.String("headroom."+field.Key, field.Value))
		}
		record.AddAttributes(attribute.Int64("headroom.changes", int64(change.Changes)))
		for _, input := range change.Inputs {
			record.AddAttributes(attribute.Float64("headroom.input."+metrics.ValidText(input.Name), input.Value))
		}
		logger.Emit(context.Background(), record)
	})
}
