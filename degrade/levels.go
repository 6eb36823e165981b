// Package degrade makes a service do less on purpose, so that its core keeps working.
//
// Levels follow the load from 0 to 3, and each Feature names the level that
// turns it off. A Fallback answers when work was refused or failed, with the
// last good answer or a static one, and always says that it did.
package degrade

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/internal/roster"
)

const sampleEvery = 250 * time.Millisecond

// Levels is a service's degradation level and its features. It is safe for concurrent use.
//
// A pin or a switch can be set by a policy or by hand. The latest change wins,
// so a reload that leaves one as it was does not undo an operator's.
type Levels struct {
	guard *headroom.Guard
	load  func() float64
	level atomic.Int32
	close func()

	mu       sync.Mutex
	policy   Policy
	follower follower
	lastLoad float64
	pinned   bool
	pin      int
	features map[string]*Feature
}

// Option changes a default of New.
type Option func(*Levels)

// WithLoad has the levels follow a measure of your own, such as a queue's fill.
// Default: the higher part of the guard's Saturation, while the guard enforces.
func WithLoad(load func() float64) Option { return func(l *Levels) { l.load = load } }

// New returns levels that show in guard's snapshots and events. They read the
// load four times a second until Close.
func New(guard *headroom.Guard, options ...Option) *Levels {
	l := &Levels{guard: guard, policy: Policy{}.withDefaults(), follower: newFollower(time.Now()), features: map[string]*Feature{}}
	for _, option := range options {
		option(l)
	}
	if l.load == nil {
		l.load = l.saturation
	}
	stop, stopped, remove := make(chan struct{}), make(chan struct{}), guard.AddSource((*source)(l))
	l.close = sync.OnceFunc(func() {
		remove()
		close(stop)
		<-stopped
	})
	go func() {
		defer close(stopped)
		l.run(stop)
	}()
	return l
}

// Close stops following the load. Features stay as they are. Closing twice does nothing.
func (l *Levels) Close() { l.close() }

// Level returns the level now.
func (l *Levels) Level() int { return int(l.level.Load()) }

// Feature returns the feature of a name, which level offAt and above turn off.
// With an offAt of 0, or above 3, only a policy or a switch does, and an earlier
// call's level stays. Keep the result: this takes a lock, and Feature.On does not.
//
// Names are for a fixed set of features. Past 1,000, a new one is always on.
func (l *Levels) Feature(name string, offAt int) *Feature {
	l.mu.Lock()
	defer l.mu.Unlock()
	name = roster.Label(name)
	if l.features[name] == nil && len(l.features) >= maxFeatures {
		return newFeature(name)
	}
	f := l.featureLocked(name)
	f.declared = true
	if offAt > 0 && offAt <= MaxLevel {
		f.declaredOffAt = offAt
	}
	l.refreshLocked(name, f, "declared")
	return f
}

// SetPolicy replaces the policy, or changes nothing and returns what is wrong with it.
func (l *Levels) SetPolicy(policy Policy) error {
	if err := policy.Validate(); err != nil {
		return fmt.Errorf("degrade: %w", err)
	}
	policy.Features = maps.Clone(policy.Features)
	l.mu.Lock()
	defer l.mu.Unlock()
	old := l.policy
	l.policy = policy.withDefaults()
	if policy.Pinned != old.Pinned || policy.Level != old.Level {
		l.pinned, l.pin = policy.Pinned, policy.Level
	}
	for name := range policy.Features {
		l.featureLocked(name)
	}
	for name, f := range l.features {
		given, listed := policy.Features[name]
		if !listed && !f.declared {
			delete(l.features, name)
		} else if given.Switch != old.Features[name].Switch {
			f.position = given.Switch
		}
	}
	l.applyLocked("policy", "the policy changed")
	return nil
}

func (l *Levels) saturation() float64 {
	if l.guard.Mode() != admit.Enforce {
		return 0
	}
	saturation := l.guard.Saturation()
	return max(saturation.Local, saturation.Downstream)
}

func (l *Levels) run(stop <-chan struct{}) {
	ticker := time.NewTicker(sampleEvery)
	defer ticker.Stop()
	for {
		select {
		case <-stop:
			return
		case <-ticker.C:
			l.sample(l.load())
		}
	}
}

func (l *Levels) sample(load float64) {
	// NaN fails the first test. Neither it nor infinity can be shown in JSON.
	if !(load > 0) {
		load = 0
	}
	load = min(load, 1e9)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lastLoad = load
	l.follower.follow(time.Now(), l.policy.levelFor(load), l.policy.Hold)
	if !l.pinned && l.follower.level != l.Level() {
		l.applyLocked("load", fmt.Sprintf("the load is %.0f%% of capacity", 100*load))
	}
}

// applyLocked brings the level and every feature up to date.
func (l *Levels) applyLocked(reason, cause string) {
	level := l.follower.level
	if l.pinned {
		level = l.pin
	}
	if old := int(l.level.Swap(int32(level))); old != level {
		l.guard.Publish(admit.Event{
			Kind: admit.EventLevel, Subject: "level", Old: strconv.Itoa(old), New: strconv.Itoa(level), Reason: reason,
			Message: fmt.Sprintf("level %d -> %d: %s", old, level, cause),
			Inputs:  []admit.Input{{Name: "load_ratio", Value: l.lastLoad}},
		})
	}
	for _, name := range slices.Sorted(maps.Keys(l.features)) {
		l.refreshLocked(name, l.features[name], reason)
	}
}

func (l *Levels) featureLocked(name string) *Feature {
	if l.features[name] == nil {
		l.features[name] = newFeature(name)
	}
	return l.features[name]
}

func (l *Levels) refreshLocked(name string, f *Feature, reason string) {
	f.offAt = cmp.Or(l.policy.Features[name].OffAt, f.declaredOffAt)
	off := f.offAtLevel(l.Level())
	if f.off.Swap(off) == off {
		return
	}
	old, now, cause := Off, On, fmt.Sprint("the level is ", l.Level())
	if off {
		old, now = On, Off
	}
	if f.position != Auto {
		cause = "an operator switched it"
	}
	l.guard.Publish(admit.Event{
		Kind: admit.EventLevel, Subject: name, Old: old.String(), New: now.String(), Reason: reason,
		Message: fmt.Sprintf("feature %s %v -> %v: %s", name, old, now, cause),
	})
}

// source is Levels as their guard sees them.
type source Levels

func (s *source) Report(snapshot *admit.Snapshot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	state := &snapshot.Degradation
	state.InUse, state.Level, state.Pinned, state.Load = true, int(s.level.Load()), s.pinned, s.lastLoad
	state.Features = make([]admit.FeatureState, 0, len(s.features))
	for _, name := range slices.Sorted(maps.Keys(s.features)) {
		f := s.features[name]
		state.Features = append(state.Features, admit.FeatureState{Name: name, OffAt: f.offAt, On: f.On(), Overridden: f.position != Auto})
	}
}
