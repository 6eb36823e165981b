// Package pattern finds which of many patterns a request matches.
//
// Servers disagree on what a path means: one resolves "/a/../b" and another
// routes it as it stands; one splits at "%2F", ignores case or drops ";x". A
// rule must hold whichever stands behind it, so a request matches a pattern if
// any such reading of its path does. It matches exactly only if all of them
// do, letter for letter, and only an exact match may earn it a privilege.
package pattern

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
)

// Everything is the pattern that every request matches.
const Everything = "*"

const (
	maxLength       = 1024
	maxInstructions = 2 * maxLength
)

type kind uint8

const (
	named kind = iota
	path
	expression
	everything
)

// Pattern is one parsed pattern.
type Pattern struct {
	kind kind
	// deliberate says that a name was written with "route:", and is no mistyped path.
	deliberate bool
	// route is the route name that matches, whatever the path.
	route        string
	method, host string
	segments     []segment
	ending       ending
	// rest names the wildcard that takes what follows the segments.
	rest string
	// regexp takes any case and a final slash, as the index does. exactRegexp is as written.
	regexp, exactRegexp *regexp.Regexp
}

type segment struct {
	// text is the literal, or the wildcard's name.
	text string
	wild bool
}

// ending is what may follow a path pattern's segments.
type ending uint8

const (
	nothing ending = iota
	slash
	subtree
)

// Parse reads "[METHOD ][HOST]/PATH", a name, "route:NAME", "regex:EXPRESSION" or "*".
func Parse(text string) (*Pattern, error) {
	prefix, rest, _ := strings.Cut(text, ":")
	switch prefix = strings.ToLower(prefix); {
	case len(text) > maxLength:
		return nil, fmt.Errorf("it is over the limit of %d bytes; shorten it", maxLength)
	case text == "":
		return nil, errors.New("it is empty; write a pattern such as /api/, or * for every route")
	case text == Everything:
		return &Pattern{kind: everything}, nil
	case prefix == "route" && rest != "":
		return &Pattern{kind: named, route: rest, deliberate: true}, nil
	case prefix == "regex" && rest != "":
		return parseExpression(rest)
	case !strings.Contains(text, "/"):
		return &Pattern{kind: named, route: text}, nil
	}
	return parsePath(text)
}

func parseExpression(text string) (*Pattern, error) {
	// Parsed alone first, or "a)|(b" would escape the anchors.
	tree, err := syntax.Parse(text, syntax.Perl)
	if err == nil {
		if program, err := syntax.Compile(tree.Simplify()); err != nil || len(program.Inst) > maxInstructions {
			return nil, errors.New("it is too complex; use + or * in place of large counts such as {1000}")
		}
	}
	exact, exactErr := regexp.Compile(`^(?s:` + text + `)$`)
	loose, looseErr := regexp.Compile(`^(?is:` + text + `)/?$`)
	if err = cmp.Or(err, exactErr, looseErr); err != nil {
		return nil, fmt.Errorf("%.200q; write it in RE2 syntax", err.Error())
	}
	return &Pattern{kind: expression, regexp: loose, exactRegexp: exact}, nil
}

func parsePath(text string) (*Pattern, error) {
	method, host, rest := splitRoute(text)
	switch {
	case !madeOf(method, "-"):
		return nil, errors.New("what stands before the path is not one method; give a list of patterns for several, or start a name with route:")
	case !madeOf(host, "-._"):
		return nil, errors.New("what stands before the path is not a plain host; leave out any scheme and port, or start a name with route:")
	case strings.ContainsAny(rest, "?#"):
		return nil, errors.New("a pattern has no query or fragment; match the path, and use key: query:NAME")
	case strings.ContainsAny(rest, " \t\n"):
		return nil, errors.New("the path has a space; write %20 for one, or give several patterns as a list")
	}
	p := &Pattern{kind: path, route: text, method: strings.ToUpper(method), host: HostName(host)}
	parts := strings.Split(rest[1:], "/")
	for i, part := range parts {
		if err := p.addPart(part, i == len(parts)-1); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// madeOf reports whether text holds only letters, digits and the characters of others.
func madeOf(text, others string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(others, r)
	})
}

// splitRoute splits "GET example.com/a". The path is "" if there is no slash.
func splitRoute(route string) (method, host, path string) {
	start := strings.IndexByte(route, '/')
	if start < 0 {
		return "", "", ""
	}
	space := strings.LastIndexAny(route[:start], " \t")
	return strings.TrimSpace(route[:space+1]), route[space+1 : start], route[start:]
}

func (p *Pattern) addPart(part string, last bool) error {
	name, takesRest := strings.CutSuffix(strings.Trim(part, "{}"), "...")
	wildcard := name != "" && madeOf(name, "_-") && (part == "{"+name+"}" || part == "{"+name+"...}")
	_, escapeErr := url.PathUnescape(part)
	switch literal := unescape(part); {
	case last && (part == "" || part == "*" || part == "**"):
		p.ending = subtree
	case last && part == "{$}":
		p.ending = slash
	case part == "*":
		p.segments = append(p.segments, segment{wild: true})
	case wildcard && p.Has(name):
		return fmt.Errorf("it has two wildcards named %s; rename one", name)
	case wildcard && !takesRest:
		p.segments = append(p.segments, segment{name, true})
	case wildcard && last:
		p.ending, p.rest = subtree, name
	case strings.ContainsAny(part, "{}*"):
		return errors.New("a wildcard must be a whole segment, as in /a/{id}/b, and only the last may be {rest...} or {$}; for more, use regex:")
	case strings.HasPrefix(part, ":"):
		return fmt.Errorf("write a wildcard as {%.40s}, or a real colon as %%3A", part[1:])
	case literal == "" || literal == "." || literal == "..":
		return errors.New(`the path has "//", "." or ".."; write it clean, which matches those spellings too`)
	case escapeErr != nil:
		return errors.New("a % is not followed by two hexadecimal digits; write a real one as %25")
	default:
		p.segments = append(p.segments, segment{text: literal})
	}
	return nil
}

// Has reports whether the pattern has a wildcard of this name.
func (p *Pattern) Has(wildcard string) bool {
	return wildcard != "" && (p.rest == wildcard || slices.Contains(p.segments, segment{wildcard, true}))
}

// IsExpression reports whether the pattern is a regular expression, which no index can skip.
func (p *Pattern) IsExpression() bool { return p.kind == expression }

var usualMethods = []string{"", "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "CONNECT", "TRACE", "QUERY"}

// Doubt says why the pattern is unlikely to match what its author meant, or is "".
func (p *Pattern) Doubt() string {
	firstWord, _, spaced := strings.Cut(p.route, " ")
	_, host, _ := splitRoute(p.route)
	switch {
	case p.deliberate:
	case p.kind == named && spaced && firstWord != "" && slices.Contains(usualMethods, firstWord) && !strings.Contains(p.route, "/"):
		return "it is read as a route's name; start the path with /"
	case p.kind == named && strings.HasSuffix(p.route, "*"):
		return "it is read as a route's exact name, * included; use regex: to match many"
	case p.kind == path && !slices.Contains(usualMethods, p.method):
		return fmt.Sprintf("%.40s is not a usual HTTP method; check its spelling", p.method)
	case p.kind == path && host != "" && host != "localhost" && (!strings.Contains(host, ".") || host != strings.ToLower(host)):
		return fmt.Sprintf("%.40s is read as a host; start a path or a gRPC method with /, or a name with route:", host)
	}
	return ""
}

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

func (p *Pattern) fitsMethod(method string) bool {
	return p.method == "" || p.method == method || p.method == "GET" && method == "HEAD"
}

// fitsPath is ServeMux's own strict test, on one reading.
func (p *Pattern) fitsPath(reading string) bool {
	for _, want := range p.segments {
		var got string
		if got, reading = nextSegment(reading); got == "" || !want.wild && got != want.text {
			return false
		}
	}
	return p.ending == nothing && reading == "" || p.ending == slash && reading == "/" || p.ending == subtree && reading != ""
}

// value returns what a wildcard stands for in a reading that matches.
func (p *Pattern) value(wildcard, reading string) string {
	for _, want := range p.segments {
		var got string
		if got, reading = nextSegment(reading); want.wild && want.text == wildcard {
			return got
		}
	}
	if p.rest != wildcard {
		return ""
	}
	return strings.Trim(reading, "/")
}

// nextSegment splits "/a/b" into "a" and "/b".
func nextSegment(path string) (segment, rest string) {
	if path == "" {
		return "", ""
	}
	end := 1
	for end < len(path) && path[end] != '/' {
		end++
	}
	return path[1:end], path[end:]
}

// HostName drops the case, the port and a final dot.
func HostName(host string) string { return strings.ToLower(strings.TrimSuffix(withoutPort(host), ".")) }

func withoutPort(host string) string {
	if colon := strings.LastIndexByte(host, ':'); colon > strings.LastIndexByte(host, ']') {
		return host[:colon]
	}
	return host
}
