package eventlog

import (
	"log/slog"

	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/telemetry/internal/metrics"
)

// kindMissed is the kind of the record that counts events which were never read.
const kindMissed admit.EventKind = "missed"

// Record is the latest of a run of events about one subject.
type Record struct {
	admit.Event
	// Changes is how many events the record stands for. Old is that of the first.
	Changes uint64
}

// Level is Warn for what an operator may have to act on, and otherwise Info.
func (r *Record) Level() slog.Level {
	switch {
	case r.Kind == kindMissed,
		r.Kind == admit.EventOverload && r.New == "refusing",
		r.Kind == admit.EventSystem && r.New == "refusing",
		r.Kind == admit.EventBreaker && r.New == "open",
		r.Kind == admit.EventStore && r.New == "down",
		r.Kind == admit.EventRules && (r.Reason == "rejected" || r.Reason == "unreadable"):
		return slog.LevelWarn
	}
	return slog.LevelInfo
}

// Fields returns the record's text fields, in valid UTF-8.
func (r *Record) Fields(guard string) [6]struct{ Key, Value string } {
	fields := [...]struct{ Key, Value string }{
		{metrics.GuardLabel, guard},
		{"kind", string(r.Kind)},
		{"subject", r.Subject},
		{"old", r.Old},
		{"new", r.New},
		{"reason", r.Reason},
	}
	for i := range fields {
		fields[i].Value = metrics.ValidText(fields[i].Value)
	}
	return fields
}
