package degrade_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/degrade"
)

var errBroken = errors.New("broken")

func gives(value string, err error) func(context.Context) (string, error) {
	return func(context.Context) (string, error) { return value, err }
}

func newFallback(t *testing.T, guard *headroom.Guard, settings degrade.FallbackSettings[string]) *degrade.Fallback[string] {
	t.Helper()
	settings.Name = "orders"
	fallback, err := degrade.NewFallback(guard, settings)
	if err != nil {
		t.Fatal(err)
	}
	return fallback
}

func TestCacheThenStaticThenError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard, _ := headroom.New(headroom.WithoutSystem())
		defer guard.Close()
		var staticErr error
		fallback := newFallback(t, guard, degrade.FallbackSettings[string]{
			CacheSize: 10, MaxAge: time.Minute,
			Refused: func(_ context.Context, refusal *admit.Refusal) (string, error) { return string(refusal.Reason), nil },
			Failed:  func(context.Context, error) (string, error) { return "failed", staticErr },
		})
		refused := fmt.Errorf("wrapped: %w", &admit.Refusal{Reason: admit.ReasonBreakerOpen})
		want := func(cause error, want degrade.Answer[string], wantErr error) {
			t.Helper()
			got, err := fallback.Do(t.Context(), degrade.Public("top"), gives("good", cause))
			if got != want || !errors.Is(err, wantErr) || got.Degraded() != (want.Cause != nil) {
				t.Errorf("got %+v, %v; want %+v, %v", got, err, want, wantErr)
			}
		}
		want(refused, degrade.Answer[string]{Value: "breaker_open", Origin: degrade.Static, Cause: refused}, nil)
		want(nil, degrade.Answer[string]{Value: "good"}, nil)
		time.Sleep(time.Minute)
		want(errBroken, degrade.Answer[string]{Value: "good", Origin: degrade.Cached, Age: time.Minute, Cause: errBroken}, nil)
		time.Sleep(time.Nanosecond)
		want(errBroken, degrade.Answer[string]{Value: "failed", Origin: degrade.Static, Cause: errBroken}, nil)
		staticErr = errors.New("the queue is full")
		want(errBroken, degrade.Answer[string]{}, errBroken)
		if got := guard.Snapshot().Degradation.Fallbacks; len(got) != 1 || got[0] != (admit.FallbackState{Name: "orders", Cached: 1, Static: 2}) {
			t.Errorf("got %+v", got)
		}
	})
}

func TestOneUsersAnswerNeverReachesAnother(t *testing.T) {
	fallback := newFallback(t, nil, degrade.FallbackSettings[string]{CacheSize: 10})
	for _, key := range []degrade.Key{degrade.Private("ab", "c"), degrade.Private("", "c"), {}} {
		_, _ = fallback.Do(t.Context(), key, gives("secret", nil))
	}
	for i, key := range []degrade.Key{
		degrade.Private("ba", "c"), degrade.Private("a", "bc"), degrade.Private("abc", ""), degrade.Private("", "c"),
		degrade.Public("c"), degrade.Public("abc"), degrade.Public("\x02abc"), {},
	} {
		if answer, err := fallback.Do(t.Context(), key, gives("", errBroken)); err == nil {
			t.Errorf("key %d got %+v", i, answer)
		}
	}
	if answer, _ := fallback.Do(t.Context(), degrade.Private("ab", "c"), gives("", errBroken)); answer.Value != "secret" {
		t.Errorf("its owner got %+v", answer)
	}
}

func TestAForbiddenAnswerIsNotServedFromTheCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fallback, key := newFallback(t, nil, degrade.FallbackSettings[string]{CacheSize: 10}), degrade.Private("ada", "report")
		_, _ = fallback.Do(t.Context(), key, gives("secret", nil))
		go func() {
			_, _ = fallback.Do(t.Context(), key, func(context.Context) (string, error) {
				time.Sleep(2 * time.Second)
				return "secret, read before access ended", nil
			})
		}()
		for _, cause := range []error{headroom.Ignore(errors.New("forbidden")), errBroken, errBroken} {
			time.Sleep(time.Second)
			if answer, err := fallback.Do(t.Context(), key, gives("", cause)); !errors.Is(err, cause) {
				t.Errorf("got %+v, %v; want %v", answer, err, cause)
			}
		}
	})
}

func TestACallerWhoLeftGetsNoFallbackButOneWhoTimedOutDoes(t *testing.T) {
	fallback := newFallback(t, nil, degrade.FallbackSettings[string]{Failed: func(context.Context, error) (string, error) { return "", nil }})
	left, cancel := context.WithCancel(t.Context())
	cancel()
	late, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	for ctx, want := range map[context.Context]error{left: context.Canceled, late: nil} {
		if _, err := fallback.Do(ctx, degrade.Key{}, gives("", ctx.Err())); !errors.Is(err, want) {
			t.Errorf("after %v: got %v, want %v", ctx.Err(), err, want)
		}
	}
}

func TestTheCacheIsBounded(t *testing.T) {
	fallback, kept := newFallback(t, nil, degrade.FallbackSettings[string]{CacheSize: 100}), 0
	for _, cause := range []error{nil, errBroken} {
		for user := range 10_000 {
			if answer, _ := fallback.Do(t.Context(), degrade.Private(strconv.Itoa(user), "cart"), gives("", cause)); answer.Degraded() {
				kept++
			}
		}
	}
	if kept < 50 || kept > 100 {
		t.Errorf("%d answers were kept", kept)
	}
}

func TestBadFallbackSettings(t *testing.T) {
	for _, settings := range []degrade.FallbackSettings[int]{{Name: "a"}, {CacheSize: 1}, {Name: "a", CacheSize: -1}, {Name: "a", CacheSize: 1, MaxAge: -1}} {
		if _, err := degrade.NewFallback(nil, settings); err == nil {
			t.Errorf("%+v was accepted", settings)
		}
	}
}
