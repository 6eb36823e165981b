package pattern

import (
	"slices"
	"strings"
)

// Search is the memory and the result of one search. Reusing one avoids allocation.
type Search struct {
	// Hits has a pattern once for each reading that matches it, in no order.
	Hits []Hit

	// method is in upper case. givenMethod and givenHost are as the client spelt them.
	route, method, givenMethod, givenHost string
	readings                              []string
	lower                                 []byte
}

// Hit is one pattern that matched.
type Hit struct {
	pattern *Pattern
	ID      int32
	// reading is the position of the reading that matched, or byName.
	reading int32
}

const byName = -1

func (s *Search) walk(n *node, rest string, reading int32) {
	for n != nil {
		s.hitByMethod(n.below, reading)
		if rest == "" {
			s.hitByMethod(n.here, reading)
			return
		}
		if n.literals == nil && n.wild == nil {
			return
		}
		var segment string
		segment, rest = nextSegment(rest)
		if n.wild != nil {
			s.walk(n.wild, rest, reading)
		}
		if n.literals == nil || len(segment) > maxLength {
			return
		}
		s.lower = appendLower(s.lower[:0], segment)
		n = n.literals[string(s.lower)]
	}
}

func (s *Search) hitByMethod(entries []entry, reading int32) {
	for _, e := range entries {
		if e.pattern.fitsMethod(s.method) {
			s.hit(e, reading)
		}
	}
}

func (s *Search) hit(e entry, reading int32) { s.Hits = append(s.Hits, Hit{e.pattern, e.id, reading}) }

func (s *Search) has(e entry) bool {
	return slices.ContainsFunc(s.Hits, func(hit Hit) bool { return hit.ID == e.id })
}

// Exact reports whether the request matches the hit's pattern however its path is read.
func (s *Search) Exact(hit Hit) bool {
	p := hit.pattern
	// A route name that looks like a path may have been made from any one reading.
	nameIsSure := len(s.readings) <= 1 || !strings.Contains(s.route, "/")
	var fits func(string) bool
	switch {
	case p.kind == everything:
		return true
	case p.kind == expression && nameIsSure && p.exactRegexp.MatchString(s.route):
		return true
	case p.kind == expression:
		fits = p.exactRegexp.MatchString
	case hit.reading == byName:
		return nameIsSure
	case !p.fitsMethod(s.givenMethod), p.host != "" && p.host != withoutPort(s.givenHost):
		return false
	default:
		fits = p.fitsPath
	}
	return !slices.ContainsFunc(s.readings, func(reading string) bool { return !fits(reading) })
}

// Value returns what a wildcard of the hit's pattern stands for, decoded, or "".
func (s *Search) Value(hit Hit, wildcard string) string {
	if hit.reading == byName {
		return ""
	}
	return strings.ReplaceAll(hit.pattern.value(wildcard, s.readings[hit.reading]), escapedSlash, "/")
}

// Forget drops the search's hold on the request's strings.
func (s *Search) Forget() {
	clear(s.readings)
	s.route, s.method, s.givenMethod, s.givenHost = "", "", "", ""
}
