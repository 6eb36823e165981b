package routename

import (
	"iter"
	"net/http"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The placeholders in a name.
const (
	id     = "{id}"
	deeper = "..."
)

const (
	maxWord    = 64 // bytes
	minHexHash = 12
	idDigits   = 4 // as in a year
)

// verbs are the prefixes of names. All invented methods share the last.
var verbs = [...]string{"GET", "POST", "PUT", "DELETE", "PATCH", "HEAD", "OPTIONS", "", "OTHER"}

// IsService reports whether a path starts with the name of an RPC service, as
// /shop.v1.Orders/Create does.
func IsService(urlPath string) bool {
	first, _, more := strings.Cut(strings.TrimPrefix(urlPath, "/"), "/")
	dot := strings.LastIndexByte(first, '.')
	return more && dot > 0 && dot+1 < len(first) && 'A' <= first[dot+1] && first[dot+1] <= 'Z'
}

func verbIndex(method, urlPath string) int {
	if method == http.MethodPost && IsService(urlPath) {
		method = "" // as a gRPC server names it
	}
	if i := slices.Index(verbs[:], method); i >= 0 {
		return i
	}
	return len(verbs) - 1
}

// segments yields a path's non-empty segments with their depth.
func segments(urlPath string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for depth, start, end := 0, 0, 0; start < len(urlPath); start = end + 1 {
			if end = start + strings.IndexByte(urlPath[start:], '/'); end < start {
				end = len(urlPath)
			}
			if end == start {
				continue
			}
			segment := urlPath[start:end]
			if depth == maxDepth {
				segment, end = deeper, len(urlPath)
			}
			if !yield(depth, segment) {
				return
			}
			depth++
		}
	}
}

// looksLikeID reports whether a segment is data and not a word that a
// programmer chose: a number, a date, a UUID, a hash, an address, free text.
// Words such as "v1", "oauth2" and "sha256" are not.
func looksLikeID(segment string) bool {
	if len(segment) > maxWord {
		return true
	}
	digits, letters, hexLetters := 0, 0, 0
	for _, r := range segment {
		switch {
		case '0' <= r && r <= '9':
			if digits++; digits == idDigits {
				return true
			}
		case 'a' <= r && r <= 'f', 'A' <= r && r <= 'F':
			letters++
			hexLetters++
		case r != utf8.RuneError && unicode.IsLetter(r):
			letters++
		case !strings.ContainsRune("-_.:~$", r):
			return true
		}
	}
	if letters == hexLetters && digits+letters >= minHexHash {
		return true
	}
	return digits > 0 && letters == 0
}
