package systemguard

import (
	"io/fs"
	"path"
	"strconv"
	"strings"

	"github.com/headroom/headroom/admit"
)

// readText returns "" for a file that cannot be read.
func readText(files fs.FS, elements ...string) string {
	content, _ := fs.ReadFile(files, path.Join(elements...))
	return string(content)
}

// parseCount is unknown for all but a whole number of 0 or more, and so for "max" and -1.
func parseCount(text string) admit.Reading {
	count, err := strconv.ParseUint(strings.TrimSpace(text), 10, 64)
	if err != nil {
		return admit.Reading{}
	}
	return admit.Known(float64(count))
}

// statField returns what follows key on its line of a file such as cpu.stat, or "".
func statField(stat, key string) string {
	for line := range strings.Lines(stat) {
		if value, ok := strings.CutPrefix(line, key); ok && value != "" && (value[0] == ' ' || value[0] == '\t') {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func statCount(stat, key string) admit.Reading { return parseCount(statField(stat, key)) }
