package degrade

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
)

// Origin is where an answer came from.
type Origin uint8

// The origins.
const (
	// Fresh is the work's own answer.
	Fresh Origin = iota
	// Cached is the last good answer for the same key.
	Cached
	// Static is the answer of FallbackSettings.Refused or Failed.
	Static
)

func (o Origin) String() string { return [...]string{"fresh", "cached", "static"}[min(o, Static)] }

// Answer is a value and how far it can be trusted.
type Answer[T any] struct {
	Value  T
	Origin Origin
	// Age is how long ago the work behind a cached answer began.
	Age time.Duration
	// Cause is the refusal or failure that a degraded answer stands in for.
	Cause error
}

// Degraded reports whether the answer is a stand-in.
func (a Answer[T]) Degraded() bool { return a.Origin != Fresh }

// FallbackSettings say what a Fallback answers with. It needs a name and at
// least one of Refused, Failed and CacheSize.
type FallbackSettings[T any] struct {
	// Name appears in snapshots and metrics.
	Name string
	// Refused answers when the work's error holds a refusal, so it never ran. It
	// may also queue a write for later. If it returns an error, the refusal stands.
	Refused func(ctx context.Context, refusal *admit.Refusal) (T, error)
	// Failed answers when the work ran and failed. If it returns an error, the work's stands.
	Failed func(ctx context.Context, cause error) (T, error)
	// CacheSize is how many last good answers are kept. They are tried first.
	// They are shared, not copied, so nobody may change one. Default: none.
	CacheSize int
	// MaxAge is the oldest that a cached answer may be. Default: 10 minutes.
	MaxAge time.Duration
}

func (s *FallbackSettings[T]) validate() error {
	switch {
	case s.CacheSize < 0:
		return fmt.Errorf("CacheSize is %d; set it to 1 or more, or to 0 for no cache", s.CacheSize)
	case s.MaxAge < 0:
		return fmt.Errorf("MaxAge is %v; set it above 0, or leave it out for the default", s.MaxAge)
	case s.CacheSize == 0 && s.Refused == nil && s.Failed == nil:
		return errors.New("it has nothing to answer with; set Refused, Failed or CacheSize")
	}
	return validateName(s.Name)
}

// Fallback answers for work that was refused or failed. It is safe for
// concurrent use, runs no goroutine and needs no closing.
type Fallback[T any] struct {
	settings       FallbackSettings[T]
	cache          *cache[T]
	cached, static atomic.Uint64
}

// NewFallback returns a fallback that shows in guard's snapshots for as long as
// that lives. The guard may be nil.
func NewFallback[T any](guard *headroom.Guard, settings FallbackSettings[T]) (*Fallback[T], error) {
	if err := settings.validate(); err != nil {
		return nil, fmt.Errorf("degrade: fallback %q: %w", settings.Name, err)
	}
	f := &Fallback[T]{settings: settings}
	if settings.CacheSize > 0 {
		f.cache = newCache[T](settings.CacheSize, cmp.Or(settings.MaxAge, 10*time.Minute))
	}
	if guard != nil {
		guard.AddSource((*fallbackSource[T])(f))
	}
	return f, nil
}

// Do runs work. If that is refused or fails, it tries the last good answer for
// key, then Refused or Failed, and otherwise returns the work's error.
//
// Two errors get no fallback: a caller's cancellation, and one that is itself an
// answer, such as "not found" or "forbidden". Wrap those in headroom.Ignore,
// which also drops what is cached for key.
func (f *Fallback[T]) Do(ctx context.Context, key Key, work func(context.Context) (T, error)) (Answer[T], error) {
	caching := f.cache != nil && key != Key{}
	var began time.Time
	if caching {
		began = time.Now()
	}
	value, err := work(ctx)
	switch {
	case err == nil:
		if caching {
			f.cache.put(key, entry[T]{value: value, good: true, began: began})
		}
		return Answer[T]{Value: value}, nil
	case isAnswer(err):
		if caching {
			f.cache.put(key, entry[T]{began: began})
		}
		return Answer[T]{}, err
	case errors.Is(ctx.Err(), context.Canceled):
		return Answer[T]{}, err
	}
	if caching {
		if last, age, ok := f.cache.get(key); ok {
			f.cached.Add(1)
			return Answer[T]{Value: last, Origin: Cached, Age: age, Cause: err}, nil
		}
	}
	if value, ok := f.standIn(ctx, err); ok {
		f.static.Add(1)
		return Answer[T]{Value: value, Origin: Static, Cause: err}, nil
	}
	return Answer[T]{}, err
}

func (f *Fallback[T]) standIn(ctx context.Context, cause error) (value T, ok bool) {
	err := cause
	if refusal, refused := errors.AsType[*admit.Refusal](cause); refused && f.settings.Refused != nil {
		value, err = f.settings.Refused(ctx, refusal)
	} else if !refused && f.settings.Failed != nil {
		value, err = f.settings.Failed(ctx, cause)
	}
	return value, err == nil
}

func isAnswer(err error) bool {
	outcome, marked := admit.Marked(err)
	return marked && outcome == admit.OutcomeIgnored || errors.Is(err, &admit.Refusal{Reason: admit.ReasonDenied})
}

// fallbackSource is a Fallback as its guard sees it.
type fallbackSource[T any] Fallback[T]

func (s *fallbackSource[T]) Report(snapshot *admit.Snapshot) {
	snapshot.Degradation.AddFallback(admit.FallbackState{Name: s.settings.Name, Cached: s.cached.Load(), Static: s.static.Load()})
}
