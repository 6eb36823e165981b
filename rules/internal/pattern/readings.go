package pattern

import (
	"bytes"
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

// maxReadBytes bounds the work that a client can cause: a path's length times its
// readings. It allows 8 KiB for a path with escaped slashes, and 2 KiB at the worst.
const maxReadBytes = 128 << 10

// habits is a set of things that some servers do to a path before they route it, and others do not.
type habits uint8

const (
	// decodesFirst sees the escaped forms of what the other habits look for, such as "%2e%2e".
	decodesFirst habits = 1 << iota
	splitsEscapedSlash
	splitsBackslash
	dropsParameters
	mergesSlashes
	resolvesDots
)

// escapedSlash stands, in a reading, for a slash that is part of a segment.
const escapedSlash = "%2F"

// appendReadings adds each different way to read an escaped path. It adds none if the path is ambiguous and too long.
func appendReadings(readings []string, path string) []string {
	if isPlain(path) {
		return append(readings, path)
	}
	path = rooted(path)
	relevant := relevantHabits(path)
	if relevant != 0 && len(path) > maxReadBytes>>bits.OnesCount8(uint8(relevant)) {
		return readings
	}
	for subset := relevant; ; subset = (subset - 1) & relevant {
		if reading := subset.read(path); !slices.Contains(readings, reading) {
			readings = append(readings, reading)
		}
		if subset == 0 {
			return readings
		}
	}
}

// Clean returns one spelling for all the ways to write an escaped path, letter case aside.
func Clean(path string) string {
	if path != "" && !isPlain(path) {
		path = rooted(path)
		path = relevantHabits(path).read(path)
	}
	if len(path) > 1 {
		return strings.TrimSuffix(path, "/")
	}
	return path
}

func rooted(path string) string {
	if path[0] != '/' {
		return "/" + path
	}
	return path
}

// isPlain reports whether the path is its own only reading, as nearly all are.
func isPlain(path string) bool {
	for i := range len(path) {
		switch path[i] {
		case '%', ';', '\\':
			return false
		case '/':
			if i+1 < len(path) && (path[i+1] == '/' || path[i+1] == '.') {
				return false
			}
		}
	}
	return path[0] == '/'
}

// relevantHabits returns the habits that could change how the path is read.
func relevantHabits(escaped string) (relevant habits) {
	path := unescape(escaped)
	if strings.Contains(path, escapedSlash) {
		relevant |= splitsEscapedSlash
	}
	if strings.Contains(path, `\`) {
		relevant |= splitsBackslash
	}
	if strings.Contains(path, ";") {
		relevant |= dropsParameters
	}
	// Any of the above can uncover an empty segment or a dot segment.
	if relevant != 0 || strings.Contains(path, "//") || strings.Contains(path, "/.") {
		relevant |= mergesSlashes | resolvesDots
	}
	if relevant != 0 && strings.Contains(escaped, "%") {
		relevant |= decodesFirst
	}
	return relevant
}

func (h habits) read(escaped string) string {
	if h&decodesFirst != 0 {
		return h.tidy(h.decode(escaped))
	}
	return h.decode(h.tidy(escaped))
}

func (h habits) decode(path string) string {
	if h&splitsEscapedSlash != 0 {
		return strings.ReplaceAll(unescape(path), escapedSlash, "/")
	}
	return unescape(path)
}

func (h habits) tidy(path string) string {
	if h&splitsBackslash != 0 {
		path = strings.ReplaceAll(path, `\`, "/")
	}
	if h&(dropsParameters|mergesSlashes|resolvesDots) == 0 {
		return path
	}
	tidy, directory := make([]byte, 0, len(path)+1), false
	for path != "" {
		var segment string
		if segment, path = nextSegment(path); h&dropsParameters != 0 {
			segment, _, _ = strings.Cut(segment, ";")
		}
		directory = h&mergesSlashes != 0 && segment == "" || h&resolvesDots != 0 && (segment == "." || segment == "..")
		if !directory {
			tidy = append(append(tidy, '/'), segment...)
		} else if segment == ".." {
			tidy = tidy[:max(bytes.LastIndexByte(tidy, '/'), 0)]
		}
	}
	if directory {
		tidy = append(tidy, '/')
	}
	return string(tidy)
}

// unescape decodes every escape but that of a slash. Unlike url.PathUnescape
// it carries on past a bad one, which must not hide the rest of the path.
func unescape(path string) string {
	if !strings.Contains(path, "%") {
		return path
	}
	decoded := make([]byte, 0, len(path))
	for i := 0; i < len(path); i++ {
		c := path[i]
		if c == '%' && i+2 < len(path) && isHex(path[i+1]) && isHex(path[i+2]) {
			value, _ := strconv.ParseUint(path[i+1:i+3], 16, 8)
			if c, i = byte(value), i+2; c == '/' {
				decoded = append(decoded, escapedSlash...)
				continue
			}
		}
		decoded = append(decoded, c)
	}
	return string(decoded)
}

func isHex(c byte) bool { return '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'f' }
