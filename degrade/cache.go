package degrade

import (
	"crypto/sha256"
	"encoding/binary"
	"time"

	"github.com/maypok86/otter/v2"
)

// Key says whose answer to which question a Fallback may cache. The zero Key caches nothing.
type Key struct {
	// A digest has a fixed size, and keeps no user's token in memory.
	digest [sha256.Size]byte
}

// Private is the key of an answer that only this user may see. With an empty
// user, as for someone not signed in, it is the zero Key.
func Private(user, question string) Key {
	if user == "" {
		return Key{}
	}
	return newKey(user, question)
}

// Public is the key of an answer that is the same for everyone.
func Public(question string) Key { return newKey("", question) }

func newKey(user, question string) Key {
	// The length keeps ("ab", "c") apart from ("a", "bc").
	text := binary.AppendUvarint(make([]byte, 0, 128), uint64(len(user)))
	return Key{sha256.Sum256(append(append(text, user...), question...))}
}

// entry is the latest that is known for a key: a good answer, or that there is none.
type entry[T any] struct {
	value T
	good  bool
	began time.Time
}

type cache[T any] struct {
	entries *otter.Cache[Key, entry[T]]
	maxAge  time.Duration
}

func newCache[T any](size int, maxAge time.Duration) *cache[T] {
	// Evicting on the caller's goroutine keeps the size exact and leaves nothing to stop.
	inline := func(task func()) { task() }
	return &cache[T]{otter.Must(&otter.Options[Key, entry[T]]{MaximumSize: size, Executor: inline}), maxAge}
}

// put keeps the entry unless work that began later has already ended, so a slow
// call cannot bring back what a later one found to be gone.
func (c *cache[T]) put(key Key, latest entry[T]) {
	c.entries.Compute(key, func(old entry[T], found bool) (entry[T], otter.ComputeOp) {
		if found && old.began.After(latest.began) {
			return old, otter.CancelOp
		}
		return latest, otter.WriteOp
	})
}

func (c *cache[T]) get(key Key) (value T, age time.Duration, ok bool) {
	last, _ := c.entries.GetIfPresent(key)
	if age = time.Since(last.began); !last.good || age > c.maxAge {
		return value, 0, false
	}
	return last.value, age, true
}
