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
