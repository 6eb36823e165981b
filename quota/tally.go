package quota

import (
	"cmp"
	"hash/maphash"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/headroom/headroom/admit"
)

const (
	shownKeys   = 10
	watchedKeys = 32
	// shownBytes is how much of a key is kept to show, and secretBytes the most of a credential.
	shownBytes  = 64
	secretBytes = 6
	// halfLife is how soon a key that falls quiet loses half its count.
	halfLife = 30 * time.Second
	// After each samplesPerStep within a second, half as many decisions are
	// sampled, down to one in 1<<maxSampleShift.
	samplesPerStep = 256
	maxSampleShift = 9
)

// tally is what a rule has decided. Passes and refusals are ranked apart, so
// that a flood of one cannot hide the keys of the other.
type tally struct{ passed, refused ranking }

// ranking counts decisions exactly, and finds their busiest keys from a sample
// by the Space-Saving method: a new key takes over the place and the count of
// the least busy. Any key with more than a 32nd of the decisions has a place.
type ranking struct {
	total atomic.Uint64
	shift atomic.Uint32

	mu               sync.Mutex
	keys             *[watchedKeys]watchedKey
	seed             maphash.Seed
	samples          int
	secondAt, agedAt time.Time
}

type watchedKey struct {
	hash uint64
	// count includes the count that the key inherited with its place; own does not.
	count, own uint64
	text       []byte
}

func (r *ranking) add(key string, secret bool) {
	// Multiplying by the golden ratio spreads the sample, so that keys that take turns are all seen.
	spread := r.total.Add(1) * 0x9e3779b97f4a7c15
	if shift := r.shift.Load(); key != "" && spread>>(64-shift) == 0 {
		r.sample(key, secret, 1<<shift)
	}
}

func (r *ranking) sample(key string, secret bool, weight uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.keys == nil {
		r.keys, r.seed = new([watchedKeys]watchedKey), maphash.MakeSeed()
	}
	r.ageLocked()
	if r.samples++; r.samples%samplesPerStep == 0 {
		r.shift.Store(min(r.shift.Load()+1, maxSampleShift))
	}
	hash, place := maphash.String(r.seed, key), &r.keys[0]
	for i := range r.keys {
		if watched := &r.keys[i]; watched.hash == hash {
			place = watched
			break
		} else if watched.count < place.count {
			place = watched
		}
	}
	if place.hash != hash {
		place.hash, place.own, place.text = hash, 0, appendShown(place.text[:0], key, secret)
	}
	place.count += weight
	place.own += weight
}

// ageLocked samples more again when traffic has slowed, and fades old counts.
func (r *ranking) ageLocked() {
	elapsed := time.Since(r.secondAt)
	if elapsed < time.Second {
		return
	}
	if r.samples < samplesPerStep/4 {
		r.shift.Store(uint32(max(time.Duration(r.shift.Load())-elapsed/time.Second, 0)))
	}
	r.secondAt, r.samples = time.Now(), 0
	if halvings := r.secondAt.Sub(r.agedAt) / halfLife; halvings > 0 {
		r.agedAt = r.secondAt
		for i := range r.keys {
			r.keys[i].count >>= halvings
			r.keys[i].own >>= halvings
		}
	}
}

func appendShown(text []byte, key string, secret bool) []byte {
	length := min(len(key), shownBytes)
	if secret {
		// The end tells credentials apart; the start is often a fixed word.
		return append(append(text, "…"...), key[len(key)-min(len(key)/4, secretBytes):]...)
	}
	if text = append(text, key[:length]...); length < len(key) {
		text = append(text, "…"...)
	}
	return text
}

func (r *ranking) each(visit func(key string, count uint64)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.keys == nil {
		return
	}
	r.ageLocked()
	for _, watched := range r.keys {
		if watched.own > 0 {
			visit(strings.ToValidUTF8(string(watched.text), "?"), watched.own)
		}
	}
}

func (t *tally) busiest() []admit.KeyState {
	var keys []admit.KeyState
	state := func(key string) *admit.KeyState {
		i := slices.IndexFunc(keys, func(k admit.KeyState) bool { return k.Key == key })
		if i < 0 {
			i, keys = len(keys), append(keys, admit.KeyState{Key: key})
		}
		return &keys[i]
	}
	t.passed.each(func(key string, count uint64) { state(key).Passed += count })
	t.refused.each(func(key string, count uint64) { state(key).Refused += count })
	slices.SortFunc(keys, func(a, b admit.KeyState) int {
		return cmp.Or(cmp.Compare(b.Passed+b.Refused, a.Passed+a.Refused), cmp.Compare(a.Key, b.Key))
	})
	return keys[:min(len(keys), shownKeys)]
}
