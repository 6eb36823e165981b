// Package roster keeps a few long-lived values by name, such as the breakers of
// a set, for code that looks one up on every call.
//
// Unlike a cache it never drops a value that is in use, since that would close
// an open breaker: when it is full, a new name gets nothing until an old one has
// gone unused for a while.
package roster

import (
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	maxNameBytes  = 1024
	maxLabelBytes = 200
)

// Roster is safe for concurrent use. Finding a value takes no lock.
type Roster[V any] struct {
	size   int
	idle   time.Duration
	create func(name string) V
	retire func(name string, value V) bool
	// entries is replaced whole, under mu.
	entries atomic.Pointer[map[string]*entry[V]]

	mu    sync.Mutex
	swept time.Time
}

type entry[V any] struct {
	value V
	// used says that the value was asked for since the last sweep.
	used atomic.Bool
}

// New returns a roster of size values at most, each made by create. Once full
// it drops those unused for idle, unless retire, which may be nil, says no.
func New[V any](size int, idle time.Duration, create func(name string) V, retire func(name string, value V) bool) *Roster[V] {
	r := &Roster[V]{size: size, idle: idle, create: create, retire: retire}
	r.entries.Store(&map[string]*entry[V]{})
	return r
}

// Get returns the value of a name, made now if need be, or false if there is no room.
func (r *Roster[V]) Get(name string) (value V, ok bool) {
	name = name[:min(len(name), maxNameBytes)]
	e := (*r.entries.Load())[name]
	if e == nil {
		if e = r.add(name); e == nil {
			return value, false
		}
	}
	if !e.used.Load() {
		e.used.Store(true)
	}
	return e.value, true
}

// All returns the values, in no order. It includes one that is being made.
func (r *Roster[V]) All() []V {
	r.mu.Lock()
	defer r.mu.Unlock()
	entries := *r.entries.Load()
	values := make([]V, 0, len(entries))
	for _, e := range entries {
		values = append(values, e.value)
	}
	return values
}

func (r *Roster[V]) add(name string) *entry[V] {
	r.mu.Lock()
	defer r.mu.Unlock()
	entries := *r.entries.Load()
	if e := entries[name]; e != nil {
		return e
	}
	full := len(entries) >= r.size
	if full && time.Since(r.swept) < r.idle {
		return nil
	}
	next := maps.Clone(entries)
	defer r.entries.Store(&next)
	if full {
		r.swept = time.Now()
		maps.DeleteFunc(next, func(name string, e *entry[V]) bool {
			return !e.used.Swap(false) && (r.retire == nil || r.retire(name, e.value))
		})
		if len(next) >= r.size {
			return nil
		}
	}
	name = strings.Clone(name)
	next[name] = &entry[V]{value: r.create(name)}
	return next[name]
}

// Label returns a name in a form that is fit for a snapshot: short, and valid UTF-8.
func Label(name string) string {
	return strings.ToValidUTF8(name[:min(len(name), maxLabelBytes)], "\uFFFD")
}
