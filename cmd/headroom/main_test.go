package main

import (
	"strings"
	"testing"
)

func TestHelpVersionAndWrongLines(t *testing.T) {
	for line, want := range map[string]struct {
		status int
		text   string
	}{
		"":                   {0, "Usage: headroom <command>"},
		"help":               {0, "Usage: headroom <command>"},
		"help capacity":      {0, "Usage: headroom capacity"},
		"--version":          {0, " go1."},
		"capcity":            {2, `did you mean "capacity"`},
		"capacity":           {2, "See headroom capacity --help"},
		"demo --overload 5":  {2, "See headroom demo --help"},
		"demo --overload 0s": {1, "give 1s to 1h"},

		"demo redis://:hunter2@localhost":     {2, "redis://xxxxx@localhost"},
		"check redis://ada:hunter2@localhost": {1, "redis://xxxxx@localhost"},
	} {
		var printed strings.Builder
		status := run(t.Context(), strings.Fields(line), streams{&printed, &printed})
		if status != want.status || !strings.Contains(printed.String(), want.text) {
			t.Errorf("%q: status %d, and printed:\n%s", line, status, &printed)
		}
	}
}
