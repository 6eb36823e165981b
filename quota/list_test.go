package quota_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/quota"
)

func TestAddressList(t *testing.T) {
	list := must(quota.NewList(quota.ListConfig{
		Name: "office", Key: quota.ByAddress(),
		Allow: []string{"10.1.2.3/8", "10.5.0.0/16", "2001:db8::/32", "::ffff:192.0.2.0/120"}, Deny: []string{"10.0.0.7", "2001:db8::1"},
	}))
	guard := guardWith(t, list)
	for peer, want := range map[string]bool{
		"10.0.0.0:1": true, "10.255.0.1:1": true, "192.0.2.9:1": true, "[2001:db8::2]:1": true,
		"10.0.0.7:1": false, "[::ffff:10.0.0.7]:1": false, "[2001:db8::1]:1": false, "11.0.0.0:1": false, "9.0.0.0:1": false, "": false,
	} {
		permit, err := guard.Acquire(t.Context(), from(peer))
		permit.Done(nil)
		if denied := errors.Is(err, &admit.Refusal{Reason: admit.ReasonDenied, Rule: "office"}); denied == want || list.Allow(peer) != want {
			t.Errorf("%s: got %v, want admitted %t", peer, err, want)
		}
	}
}

func TestCallerList(t *testing.T) {
	caller := quota.ByTenant()
	for want, config := range map[int]quota.ListConfig{
		0: {Key: caller, Allow: []string{}},
		1: {Key: caller, Allow: []string{"a", "b"}, Deny: []string{"b"}},
		2: {Key: caller, Deny: []string{"b"}},
		3: {Key: caller, Deny: []string{"b"}, Shadow: true},
	} {
		list, passed := must(quota.NewList(config)), 0
		for _, tenant := range []string{"a", "b", ""} {
			if list.Check(t.Context(), &admit.Admission{Request: admit.Request{Tenant: tenant}}) == nil {
				passed++
			}
		}
		if state := must(list.With(config)).State(); passed != want || state.Passed+state.Refused != 3 {
			t.Errorf("%d passed, want %d: %+v", passed, want, state)
		}
	}
}

func TestBadList(t *testing.T) {
	for want, config := range map[string]quota.ListConfig{
		"has no Key":                  {Deny: []string{"a"}},
		"neither Allow nor Deny":      {Key: quota.ByTenant()},
		`"10.0.0." is not an address`: {Key: quota.ByAddress(), Deny: []string{"10.0.0."}},
	} {
		if _, err := quota.NewList(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
