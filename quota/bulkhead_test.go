package quota_test

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/quota"
)

func hold(b *quota.Bulkhead, key string, calls int) (releases []func()) {
	for range calls {
		if release, err := b.Acquire(key); err == nil {
			releases = append(releases, release)
		}
	}
	return releases
}

func TestBulkheadFreesEachSlotOnce(t *testing.T) {
	b := must(quota.NewBulkhead(quota.BulkheadConfig{Limit: 20, Except: map[string]int{"small": 2, "shut": 0}}))
	for key, want := range map[string]int{"": 20, "a": 20, "b": 20, "small": 2} {
		releases := hold(b, key, 25)
		releases[0]()
		releases[0]()
		if more := hold(b, key, 5); len(releases) != want || len(more) != 1 {
			t.Errorf("%q: %d and then %d passed, want %d and 1", key, len(releases), len(more), want)
		}
	}
	_, err := b.Acquire("shut")
	if refusal, _ := errors.AsType[*admit.Refusal](err); refusal == nil || refusal.Reason != admit.ReasonConcurrency || refusal.RetryAfter != 0 {
		t.Errorf("got %v, want a refusal that waiting cannot end", err)
	}
}

func TestBulkheadSurvivesPanicsAndLaterRefusals(t *testing.T) {
	b := must(quota.NewBulkhead(quota.BulkheadConfig{Limit: 2, Key: quota.ByTenant()}))
	guard := guardWith(t, b, must(quota.New(quota.Config{Rate: quota.PerHour(4)})))
	request := admit.Request{Tenant: "a"}
	for range 3 {
		for _, work := range []func(){
			func() { b.Do("a", func() error { panic("broken") }) },
			func() { guard.Do(t.Context(), request, func(context.Context) error { panic("broken") }) },
		} {
			func() {
				defer func() {
					if recover() != "broken" {
						t.Error("the panic did not reach the caller")
					}
				}()
				work()
			}()
		}
	}
	if expectPassed(t, guard, request, 5, 1); b.InFlight("a") != 0 {
		t.Errorf("%d calls are left in flight", b.InFlight("a"))
	}
}

func TestLoweringABulkheadAbortsNothing(t *testing.T) {
	before := must(quota.NewBulkhead(quota.BulkheadConfig{Limit: 10}))
	releases := hold(before, "", 8)
	after := must(before.With(quota.BulkheadConfig{Limit: 5}))
	for i, release := range releases {
		release()
		if passed, left := after.Do("", func() error { return nil }) == nil, 7-i; passed != (left <= 4) {
			t.Errorf("with %d in flight, passed is %t", left, passed)
		}
	}
	if after.InFlight("") != 0 {
		t.Errorf("the count ends at %d", after.InFlight(""))
	}
}

func TestBulkheadHoldsUnderConcurrency(t *testing.T) {
	for _, key := range []string{"", "keyed"} {
		b := must(quota.NewBulkhead(quota.BulkheadConfig{Limit: 3}))
		var running atomic.Int32
		var callers sync.WaitGroup
		for range 16 {
			callers.Go(func() {
				for range 500 {
					b.Do(key, func() error {
						defer running.Add(-1)
						if running.Add(1) > 3 {
							t.Error("over the limit")
						}
						runtime.Gosched()
						return nil
					})
				}
			})
		}
		if callers.Wait(); b.InFlight(key) != 0 {
			t.Errorf("%d are left in flight", b.InFlight(key))
		}
	}
}

func TestBulkheadVariants(t *testing.T) {
	if _, err := quota.NewBulkhead(quota.BulkheadConfig{}); err == nil {
		t.Error("a bulkhead with no limit was accepted")
	}
	expectPassed(t, guardWith(t, must(quota.NewBulkhead(quota.BulkheadConfig{Limit: quota.NoCalls}))), admit.Request{}, 1, 0)

	shadow := must(quota.NewBulkhead(quota.BulkheadConfig{Limit: 2, Shadow: true}))
	if passed := len(hold(shadow, "", 5)); passed != 5 || shadow.State().Refused != 3 {
		t.Errorf("in shadow, %d passed: %+v", passed, shadow.State())
	}

	b := must(quota.NewBulkhead(quota.BulkheadConfig{Limit: 1}))
	var writes, read admit.Admission
	b.Charge(t.Context(), &writes)
	b.Charge(t.Context(), &writes)
	if b.Peek(t.Context(), &read) == nil || b.InFlight("") != 2 {
		t.Error("charged calls did not fill the bulkhead")
	}
	if writes.Release(admit.OutcomeSuccess); b.Peek(t.Context(), &read) != nil || b.InFlight("") != 0 {
		t.Error("peeking was refused, or took a slot")
	}
}
