package meter

import (
	"hash/maphash"
	"math/bits"
	"sync"
)

const (
	maxShards    = 16
	keysPerShard = 4096
	firstSlots   = 8
	// candidates is how many keys are compared to choose one to forget.
	candidates = 8
)

// Table holds a value for each of a bounded number of keys. It keeps a seeded
// 64-bit hash in place of the key, so a long key costs no more than a short one.
// Values lie in the slots of an open-addressed array: a look-up is one cache
// miss and a new key is no allocation, which no general cache offers.
type Table[V any] struct {
	seed   maphash.Seed
	shards []Shard[V]
	keyed  bool
}

// Shard is the part of a table that one lock guards.
type Shard[V any] struct {
	sync.Mutex
	slots   []slot[V]
	size    int
	latest  int64
	maxKeys int
	worth   func(value *V, now int64) float64
	_       [64]byte // keeps neighbours' locks off one cache line
}

type slot[V any] struct {
	hash  uint64 // 0 if the slot is empty
	value V
}

// NewTable returns an empty table. When it is full, a new key replaces one of
// little worth. A value of worth 0 is as good as none and may go at any time.
// A table of one key does not look at keys.
func NewTable[V any](maxKeys int, worth func(value *V, now int64) float64) Table[V] {
	count := 1 << (bits.Len(uint(min(max(maxKeys/keysPerShard, 1), maxShards))) - 1)
	t := Table[V]{seed: maphash.MakeSeed(), shards: make([]Shard[V], count), keyed: maxKeys > 1}
	for i := range t.shards {
		t.shards[i].maxKeys, t.shards[i].worth = maxKeys/count, worth
	}
	return t
}

// Lock locks the shard of key, and returns it with the key's hash.
func (t *Table[V]) Lock(key string) (*Shard[V], uint64) {
	hash := uint64(1)
	if t.keyed {
		hash = max(maphash.String(t.seed, key), 1)
	}
	shard := &t.shards[int(hash>>56)&(len(t.shards)-1)]
	shard.Lock()
	return shard, hash
}

// Steady returns now, or the latest time it was given if that is later. Callers
// read the clock before they lock, so their times arrive out of order.
func (s *Shard[V]) Steady(now int64) int64 {
	s.latest = max(s.latest, now)
	return s.latest
}

// Find returns the value of a hash, or nil. It is valid until the shard is unlocked.
func (s *Shard[V]) Find(hash uint64) *V {
	if len(s.slots) > 0 {
		if slot := s.probe(hash); slot.hash == hash {
			return &slot.value
		}
	}
	return nil
}

// Add makes a zero value for a hash that has none.
func (s *Shard[V]) Add(hash uint64, now int64) *V {
	if s.size >= s.maxKeys {
		s.remove(s.leastWorthy(hash, now))
	} else if 5*(s.size+1) > 4*len(s.slots) {
		s.rebuild(now)
	}
	slot := s.probe(hash)
	slot.hash = hash
	s.size++
	return &slot.value
}

// probe returns the slot that holds hash, or the empty one where it belongs.
func (s *Shard[V]) probe(hash uint64) *slot[V] {
	mask := uint64(len(s.slots) - 1)
	for i := hash; ; i++ {
		if slot := &s.slots[i&mask]; slot.hash == hash || slot.hash == 0 {
			return slot
		}
	}
}

// rebuild drops the worthless keys, and leaves the rest room to double.
func (s *Shard[V]) rebuild(now int64) {
	old := s.slots
	for i := range old {
		if old[i].hash != 0 && s.worth(&old[i].value, now) <= 0 {
			old[i].hash = 0
			s.size--
		}
	}
	length := firstSlots
	for 4*length < 5*min(2*s.size, s.maxKeys) {
		length *= 2
	}
	s.slots = make([]slot[V], length)
	for i := range old {
		if old[i].hash != 0 {
			*s.probe(old[i].hash) = old[i]
		}
	}
}

// leastWorthy chooses among the keys where hash belongs. Keys taken from random
// places would mostly be those after gaps, and the runs between would grow long.
func (s *Shard[V]) leastWorthy(hash uint64, now int64) (position int) {
	mask, least := len(s.slots)-1, 0.0
	for i, seen := int(hash)&mask, 0; seen < candidates; i = (i + 1) & mask {
		if s.slots[i].hash == 0 {
			continue
		}
		if worth := s.worth(&s.slots[i].value, now); seen == 0 || worth < least {
			position, least = i, worth
		}
		seen++
	}
	return position
}

// remove empties a slot, and moves back the later ones that probing would no longer reach.
func (s *Shard[V]) remove(hole int) {
	mask := len(s.slots) - 1
	for i := (hole + 1) & mask; s.slots[i].hash != 0; i = (i + 1) & mask {
		if home := int(s.slots[i].hash) & mask; (i-home)&mask >= (i-hole)&mask {
			s.slots[hole], hole = s.slots[i], i
		}
	}
	s.slots[hole] = slot[V]{}
	s.size--
}
