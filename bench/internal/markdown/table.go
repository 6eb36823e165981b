// Package markdown formats the benchmarks' results.
package markdown

import (
	"slices"
	"strings"
	"text/tabwriter"
)

// Table returns an aligned table whose first row is its header. It leaves out
// the columns that are empty below the header.
func Table(rows [][]string) string {
	rule := slices.Repeat([]string{"---"}, len(rows[0]))
	var text strings.Builder
	aligned := tabwriter.NewWriter(&text, 0, 0, 1, ' ', 0)
	for _, row := range slices.Concat(rows[:1], [][]string{rule}, rows[1:]) {
		line := ""
		for i, cell := range row {
			if slices.ContainsFunc(rows[1:], func(row []string) bool { return row[i] != "" }) {
				line += "| " + cell + "\t"
			}
		}
		_, _ = aligned.Write([]byte(line + "|\n"))
	}
	_ = aligned.Flush()
	return text.String()
}
