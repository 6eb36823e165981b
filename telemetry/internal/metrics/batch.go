package metrics

import (
	"strings"
	"time"
	"unicode/utf8"

	"github.com/headroom/headroom/admit"
)

// Batch is reusable memory for reading metrics. The zero value is ready.
type Batch struct {
	kind     Kind
	series   []Series
	position map[LabelValues]int
}

// Read returns the metric's series, which are valid until the next Read. Their
// labels are valid UTF-8 and no two are alike.
func (b *Batch) Read(metric *Metric, snapshot *admit.Snapshot) []Series {
	if b.position == nil {
		b.position = make(map[LabelValues]int)
	}
	clear(b.position)
	b.kind, b.series = metric.Kind, b.series[:0]
	metric.read(snapshot, b)
	return b.series
}

// add merges series with equal labels, as two breakers of one name give:
// Prometheus would fail the whole scrape over them.
func (b *Batch) add(value float64, labels ...string) {
	var values LabelValues
	for i, label := range labels {
		values[i] = ValidText(label)
	}
	i, seen := b.position[values]
	switch {
	case !seen:
		b.position[values] = len(b.series)
		b.series = append(b.series, Series{values, value})
	case b.kind == Gauge:
		b.series[i].Value = max(b.series[i].Value, value)
	default:
		b.series[i].Value += value
	}
}

// addDistinct is add for labels that are known to be valid and new.
func (b *Batch) addDistinct(value float64, labels ...string) {
	series := Series{Value: value}
	copy(series.Labels[:], labels)
	b.series = append(b.series, series)
}

// ValidText replaces invalid UTF-8, over which an exporter drops a whole batch.
func ValidText(text string) string {
	if utf8.ValidString(text) { // several times quicker than ToValidUTF8's own scan
		return text
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// each makes a reader that visits every item of one of a snapshot's lists.
func each[T any](list func(*admit.Snapshot) []T, visit func(*T, *Batch)) reader {
	return func(snapshot *admit.Snapshot, batch *Batch) {
		items := list(snapshot)
		for i := range items {
			visit(&items[i], batch)
		}
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func unixSeconds(t time.Time) float64 {
	if t.IsZero() {
		return 0
	}
	return float64(t.UnixMilli()) / 1000
}

// addKnown leaves out a duration that is 0, which a snapshot uses for unknown.
func (b *Batch) addKnown(duration time.Duration, label string) {
	if duration > 0 {
		b.add(duration.Seconds(), label)
	}
}
