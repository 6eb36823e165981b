package pattern

import "cmp"

// Shape is the same for patterns that differ only in spelling or in the names of their wildcards.
func (p *Pattern) Shape() string {
	if p.kind == expression {
		return "regex:" + p.regexp.String()
	} else if p.kind != path {
		return "route:" + p.route
	}
	shape := []byte(p.method + " " + p.host)
	for _, segment := range p.segments {
		if shape = append(shape, '/'); !segment.wild {
			shape = append(shape, segment.text...)
		}
	}
	return string(append(shape, '0'+byte(p.ending)))
}

// Compare orders patterns from the most specific: names; patterns with a host;
// then, segment by segment, a literal, a wildcard, a subtree; then patterns
// with a method. Expressions stand just before the bare "/".
func Compare(a, b *Pattern) int {
	return cmp.Or(
		firstIf(a.kind == named, b.kind == named),
		firstIf(a.kind != everything, b.kind != everything),
		firstIf(a.host != "", b.host != ""),
		compareSegments(a, b),
		firstIf(a.method != "", b.method != ""),
		firstIf(a.method == "HEAD", b.method == "HEAD"),
	)
}

func firstIf(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

func compareSegments(a, b *Pattern) int {
	for i := range max(len(a.segments), len(b.segments)) + 1 {
		if order := cmp.Compare(a.breadth(i), b.breadth(i)); order != 0 {
			return order
		}
	}
	return 0
}

// breadth ranks how much the pattern accepts at one position.
func (p *Pattern) breadth(position int) int {
	switch {
	case p.kind == expression:
		return 3
	case position < len(p.segments) && p.segments[position].wild:
		return 2
	case position < len(p.segments):
		return 1
	case p.ending == subtree:
		return 4
	}
	return 0
}

// covers reports whether every request that matches other exactly matches p
// exactly. Where that cannot be known, as between two expressions, it is false.
func (p *Pattern) covers(other *Pattern) bool {
	switch {
	case p.kind == everything:
		return true
	case p.kind != other.kind:
		return false
	case p.kind == named:
		return p.route == other.route
	case p.kind == expression:
		return p.regexp.String() == other.regexp.String()
	case !p.fitsMethod(other.method), p.host != "" && p.host != other.host, len(p.segments) > len(other.segments):
		return false
	}
	for i, own := range p.segments {
		if !own.wild && own != other.segments[i] {
			return false
		}
	}
	if len(p.segments) < len(other.segments) {
		return p.ending == subtree
	}
	return p.ending == other.ending || p.ending == subtree && other.ending == slash
}
