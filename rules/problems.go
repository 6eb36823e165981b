package rules

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

// maxProblems keeps the report on a file that is wrong throughout short.
const maxProblems = 20

// Problem is one thing wrong with a text: its line, its cause and its fix.
type Problem struct {
	// Line counts from 1. It is 0 for a problem with the text as a whole.
	Line    int
	Message string
}

func (p Problem) String() string {
	if p.Line == 0 {
		return p.Message
	}
	return fmt.Sprintf("line %d: %s", p.Line, p.Message)
}

// Error is the error of a text that was rejected.
type Error struct {
	// Problems are the first 20 at most, in the order of their lines.
	Problems []Problem
}

func (e *Error) Error() string {
	lines := make([]string, len(e.Problems))
	for i, problem := range e.Problems {
		lines[i] = problem.String()
	}
	return strings.Join(lines, "\n")
}

func rejection(line int, format string, args ...any) *Error {
	return &Error{[]Problem{{line, fmt.Sprintf(format, args...)}}}
}

// quote keeps a message to one short line, whatever the file holds.
func quote(text string) string {
	const longest = 80
	if len(text) > longest {
		text = strings.ToValidUTF8(text[:longest], "") + "..."
	}
	return strconv.Quote(text)
}

func byLine(a, b Problem) int { return a.Line - b.Line }

// suggest returns the fix for a word that is not one of known.
func suggest(word string, known []string) string {
	if near, ok := nearest(word, known); ok {
		return fmt.Sprintf("did you mean %q?", near)
	}
	return "use one of " + strings.Join(known, ", ")
}

// nearest returns the word of known that is at most a slip or two away.
func nearest(word string, known []string) (best string, ok bool) {
	word = fold(word[:min(len(word), 64)])
	bestDistance := min(len(word)/2, 2)
	for _, candidate := range known {
		// A tie goes to the longer word, as a dropped letter is the commonest slip.
		distance := levenshtein.ComputeDistance(word, fold(candidate))
		if distance < bestDistance || distance == bestDistance && len(candidate) > len(best) {
			best, bestDistance = candidate, distance
		}
	}
	return best, best != ""
}

// fold makes max_wait, max-wait, maxWait and "Max wait" one word.
func fold(word string) string {
	return strings.ToLower(strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || r == ' ' {
			return -1
		}
		return r
	}, word))
}
