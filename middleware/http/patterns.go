package headroomhttp

import (
	"hash/maphash"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync/atomic"
)

const (
	// warmUp is how many requests are matched before any is remembered, so that
	// a pattern in common use that spells out an id is met first.
	warmUp = 1000
	// rememberOneIn keeps paths that come once from evicting those that come often.
	rememberOneIn = 8
)

// patternMemory spares a ServeMux with wildcards from matching twice: once to
// name the request, and again to set its path values. It only names. The mux
// still picks every handler, and what it picked is compared with the name.
//
// Requests of one shape have one pattern, unless a pattern spells out an id, as
// "/errors/404" beside "/errors/{code}" does, or is registered later. On the
// first sign of either, the memory is given up for good.
type patternMemory struct {
	seed    maphash.Seed
	givenUp atomic.Bool
	buckets [1024][4]atomic.Pointer[rememberedPattern]
	matched atomic.Int32
}

type rememberedPattern struct {
	shape   shape
	pattern string
}

// shape is a hash of a request's method, host and path, with every id spelt alike.
type shape uint64

func newPatternMemory() *patternMemory { return &patternMemory{seed: maphash.MakeSeed()} }

// shapeOf returns 0 for a request that the memory has no use for.
func (m *patternMemory) shapeOf(r *http.Request) shape {
	before, after, found := cutID(r.URL.Path)
	// With a RawPath, the mux may split the path elsewhere.
	if !found || m.givenUp.Load() || r.URL.RawPath != "" {
		return 0
	}
	hash := m.mix(m.mix(m.mix(0, r.Method), r.Host), before)
	for found && after != "" {
		before, after, found = cutID(after)
		hash = m.mix(hash, before)
	}
	if found {
		return hash + 1 // the path ends in an id
	}
	return hash
}

func (m *patternMemory) mix(hash shape, text string) shape {
	const odd = 0x9e3779b97f4a7c15
	return hash*odd + shape(maphash.String(m.seed, text))
}

// cutID cuts a path around its first segment that is a number or has four
// digits. It is stricter than a derived name's ids, which take in "@me".
func cutID(path string) (before, after string, found bool) {
	for end := 0; end < len(path); end++ {
		if !isDigit(path[end]) {
			continue
		}
		first, digits := end, 0
		for ; end < len(path) && path[end] != '/' && digits < 4; end++ {
			if isDigit(path[end]) {
				digits++
			}
		}
		if digits == 4 || digits == end-first && first > 0 && path[first-1] == '/' {
			if rest := strings.IndexByte(path[end:], '/'); rest >= 0 {
				after = path[end+rest:]
			}
			return path[:strings.LastIndexByte(path[:first], '/')+1], after, true
		}
	}
	return path, "", false
}

func isDigit(c byte) bool { return c-'0' <= 9 }

func (m *patternMemory) recall(of shape) (pattern string, known bool) {
	bucket := m.bucket(of)
	for i := range bucket {
		if entry := bucket[i].Load(); entry != nil && entry.shape == of {
			return entry.pattern, true
		}
	}
	return "", false
}

// vet gives the memory up if a pattern that the mux has matched spells out an id.
func (m *patternMemory) vet(pattern string) {
	if _, _, found := cutID(pattern[max(strings.IndexByte(pattern, '/'), 0):]); found {
		m.givenUp.Store(true)
	}
}

// review compares a request's name with the pattern that the mux served it under.
func (m *patternMemory) review(named *route, served *http.Request) {
	switch agrees := served.Pattern == named.name; {
	case named.recalled:
		if !agrees {
			m.givenUp.Store(true)
		}
	case !agrees: // a router behind the mux has overwritten it, so a wrong name would not show
	case m.matched.Load() < warmUp:
		m.matched.Add(1)
	case rand.N(rememberOneIn) == 0:
		m.remember(&rememberedPattern{named.shape, named.name})
	}
}

func (m *patternMemory) remember(entry *rememberedPattern) {
	bucket := m.bucket(entry.shape)
	for i := range bucket {
		if bucket[i].CompareAndSwap(nil, entry) {
			return
		}
	}
	bucket[rand.N(len(bucket))].Store(entry)
}

func (m *patternMemory) bucket(of shape) *[4]atomic.Pointer[rememberedPattern] {
	return &m.buckets[of%shape(len(m.buckets))]
}
