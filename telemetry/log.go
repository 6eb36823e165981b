// Package telemetry writes a guard's events to a slog logger. Metrics are in
// its subpackages, prometheus and otel, so that a program links only what it uses.
package telemetry

import (
	"context"
	"log/slog"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/telemetry/internal/eventlog"
)

// Log writes each change of a cap or state to logger (nil means slog.Default),
// until stop is called or the guard is closed. A subject that changes more than
// three times in five seconds gets one record for the rest, whose "changes"
// counts them. A slow logger never delays a request. Stop writes what was held
// back, and waits for that.
func Log(guard *headroom.Guard, logger *slog.Logger) (stop func()) {
	if logger == nil {
		logger = slog.Default()
	}
	handler, ctx := logger.Handler(), context.Background()
	return eventlog.Follow(guard, func(change eventlog.Record) {
		if !handler.Enabled(ctx, change.Level()) {
			return
		}
		record := slog.NewRecord(change.Time, change.Level(), change.Message, 0)
		for _, field := range change.Fields(guard.Name()) {
			record.AddAttrs(slog.String(field.Key, field.Value))
		}
		inputs := make([]slog.Attr, len(change.Inputs))
		for i, input := range change.Inputs {
			inputs[i] = slog.Float64(input.Name, input.Value)
		}
		record.AddAttrs(slog.Uint64("changes", change.Changes), slog.GroupAttrs("input", inputs...))
		_ = handler.Handle(ctx, record) // as in slog.Logger, a log that fails has nowhere to say so
	})
}
