package console

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// none stands where there is no value.
const none = "–"

func routeName(name string) string { return cmp.Or(name, "(no route)") }

// formatNumber keeps a decimal only below 10, and groups thousands.
func formatNumber(value float64) string {
	switch {
	case value == 0:
		return "0"
	case value < 0.095:
		return strconv.FormatFloat(value, 'g', 1, 64)
	case value < 9.95:
		return strings.TrimSuffix(strconv.FormatFloat(value, 'f', 1, 64), ".0")
	}
	return formatCount(uint64(math.Round(value)))
}

func formatCount(count uint64) string {
	if count < 1000 {
		return strconv.FormatUint(count, 10)
	}
	return fmt.Sprintf("%s,%03d", formatCount(count/1000), count%1000)
}

func (w window) formatRate(from, to uint64) string { return formatNumber(w.rate(from, to)) }

func formatLimit(limit float64) string {
	if limit == 0 {
		return none
	}
	return formatNumber(limit)
}

// formatRatio keeps a second decimal near 1, where it is all that matters.
func formatRatio(ratio float64) string {
	if ratio < 1.2 {
		return strconv.FormatFloat(ratio, 'f', 2, 64)
	}
	return formatNumber(ratio)
}

// formatShare never rounds something to 0%, or less than all to 100%.
func formatShare(part, whole float64) string {
	switch share := part / whole; {
	case part == 0 || whole == 0:
		return "0%"
	case share < 0.001:
		return "under 0.1%"
	case share > 0.99 && share < 0.999999:
		return "99%"
	default:
		return formatNumber(100*share) + "%"
	}
}

func formatLatency(latency time.Duration) string {
	switch {
	case latency <= 0:
		return none
	case latency < time.Millisecond:
		return formatNumber(latency.Seconds()*1e6) + "\u00a0µs"
	case latency < time.Second:
		return formatNumber(latency.Seconds()*1e3) + "\u00a0ms"
	}
	return formatNumber(latency.Seconds()) + "\u00a0s"
}

func formatAge(age time.Duration) string {
	switch seconds := int(max(age, 0).Seconds()); {
	case age < time.Minute:
		return fmt.Sprintf("%d s", seconds)
	case age < time.Hour:
		return fmt.Sprintf("%d min %d s", seconds/60, seconds%60)
	case age < 48*time.Hour:
		return fmt.Sprintf("%d h %d min", seconds/3600, seconds/60%60)
	default:
		return fmt.Sprintf("%d days", seconds/86400)
	}
}

func formatList(names []string) string {
	const most = 3
	switch last := len(names) - 1; {
	case len(names) > most:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	case last > 0:
		return strings.Join(names[:last], ", ") + " and " + names[last]
	default:
		return strings.Join(names, "")
	}
}

// sentence gives an event's message a capital and a full stop.
func sentence(message string) string {
	if message != "" && message[0] >= 'a' && message[0] <= 'z' {
		message = strings.ToUpper(message[:1]) + message[1:]
	}
	return message + "."
}
