package quota_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/quota"
)

const forwardedFor = "X-Forwarded-For"

func TestAddressKey(t *testing.T) {
	key := quota.ByAddress(netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("10.1.0.0/16"), netip.MustParsePrefix("fd00::/8"))
	for _, c := range []struct{ peer, forwarded, want string }{
		{"192.0.2.1:1234", "203.0.113.9", "192.0.2.1"},
		{"10.0.0.1:1", "198.51.100.1, 203.0.113.9, 10.0.0.2", "203.0.113.9"},
		{"10.200.0.1", "198.51.100.1,203.0.113.9,,10.0.0.2,", "203.0.113.9"},
		{"10.0.0.1:1", "203.0.113.9:4711", "203.0.113.9"},
		{"[::ffff:10.0.0.1]:1", "[2001:db8::7]:4711", "2001:db8::/64"},
		{"[fd00::1]:1", "203.0.113.9", "203.0.113.9"},
		{"10.0.0.1:1", "", "10.0.0.1"},
		{"10.0.0.1:1", "10.0.0.3, 10.0.0.2", "10.0.0.3"},
		{"10.0.0.1:1", "203.0.113.9, unknown, 10.0.0.2", "10.0.0.2"},
		{"10.0.0.1:1", "<b>", "10.0.0.1"},
		{"[2001:db8::1]:80", "", "2001:db8::/64"},
		{"2001:db8::2", "", "2001:db8::/64"},
		{"[fe80::1%eth0]:80", "", "fe80::/64"},
		{"::ffff:192.0.2.1", "", "192.0.2.1"},
		{"[::ffff:192.0.2.2]:9", "", "192.0.2.2"},
		{"@", "203.0.113.9", ""},
	} {
		request := from(c.peer, forwardedFor, c.forwarded)
		if got := key.Of(t.Context(), &request); got != c.want {
			t.Errorf("peer %s forwarding %q: got %q, want %q", c.peer, c.forwarded, got, c.want)
		}
	}
}

func TestForwardedAddressesAreNotBelievedByDefault(t *testing.T) {
	limiter := must(quota.New(quota.Config{Rate: quota.PerHour(10), Key: quota.ByAddress(), Except: map[string]quota.Rate{"2001:DB8::1": quota.PerHour(2)}}))
	guard := guardWith(t, limiter)
	for i := range 100 {
		expectPassed(t, guard, from("192.0.2.1:1", forwardedFor, fmt.Sprint("203.0.113.", i)), 1, min(max(10-i, 0), 1))
	}
	expectPassed(t, guard, from("[2001:db8::2]:1"), 10, 2)
}

func TestKeyValues(t *testing.T) {
	request := from("192.0.2.1:1", "X-App", `a|b\`, "sku", "7", "X-Real-Ip", "203.0.113.9")
	request.Route, request.Tenant = "GET /", "acme"
	for want, key := range map[string]quota.Key{
		"":                      {},
		"GET /":                 quota.ByRoute(),
		`a|b\`:                  quota.ByHeader("x-app"),
		"203.0.113.9":           quota.ByAddressIn("x-real-ip", netip.MustParsePrefix("192.0.2.1/32")),
		`192.0.2.1|a\|b\\|acme`: quota.Join(quota.ByAddress(), quota.Join(quota.ByHeader("X-App"), quota.ByTenant())),
		"7|":                    quota.Join(quota.ByQuery("sku"), quota.ByQuery("absent")),
	} {
		if got := key.Of(t.Context(), &request); got != want {
			t.Errorf("%v: got %q, want %q", key, got, want)
		}
	}
	guard := guardWith(t, must(quota.New(quota.Config{Rate: quota.PerHour(3), Key: quota.ByHeader("X-App")})))
	expectPassed(t, guard, from(""), 2, 2)
	expectPassed(t, guard, admit.Request{}, 2, 1)
}

func TestChurnDoesNotResetAnOffender(t *testing.T) {
	for algorithm := quota.TokenBucket; algorithm <= quota.WarmUp; algorithm++ {
		virtual(t, algorithm.String(), func(t *testing.T) {
			// At 1/s the offender has used no more than each one-off key.
			for _, rate := range []int64{10, 1} {
				limiter := must(quota.New(quota.Config{Rate: quota.PerSecond(rate), Algorithm: algorithm, MaxKeys: 1000}))
				count(20, func() bool { return limiter.Allow("offender") })
				for burst := range 3 {
					for i := range 5000 {
						if !limiter.Allow(strconv.Itoa(burst*5000 + i)) {
							t.Fatal("a new key was refused")
						}
					}
					if time.Sleep(time.Millisecond); limiter.Allow("offender") {
						t.Fatalf("at %d/s the offender passed after burst %d", rate, burst)
					}
				}
			}
		})
	}
}

func TestRefundToAForgottenKeyChangesNothing(t *testing.T) {
	limiter := must(quota.New(quota.Config{Rate: quota.PerHour(2), MaxKeys: 4, Key: quota.ByTenant()}))
	held := admit.Admission{Request: admit.Request{Tenant: "evicted"}}
	limiter.Check(t.Context(), &held)
	for i := range 4 {
		count(3, func() bool { return limiter.Allow(strconv.Itoa(i)) })
	}
	held.Refund()
	for i := range 4 {
		if limiter.Allow(strconv.Itoa(i)) {
			t.Errorf("key %d got another's refund", i)
		}
	}
}

func TestBusiestKeys(t *testing.T) {
	virtual(t, "are exact at low traffic, and fade", func(t *testing.T) {
		limiter := must(quota.New(quota.Config{Rate: quota.PerHour(3)}))
		for key, times := range map[string]int{"a": 5, "b\xff": 2, strings.Repeat("x", 1000): 1} {
			count(times, func() bool { return limiter.Allow(key) })
		}
		want := []admit.KeyState{{Key: "a", Passed: 3, Refused: 2}, {Key: "b?", Passed: 2}, {Key: strings.Repeat("x", 64) + "…", Passed: 1}}
		if got := limiter.State().Keys; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
		if time.Sleep(5 * time.Minute); len(limiter.State().Keys) > 0 {
			t.Errorf("still shown: %v", limiter.State().Keys)
		}
	})
	virtual(t, "stand out from a flood of others", func(t *testing.T) {
		limiter := must(quota.New(quota.Config{Rate: quota.PerHour(1e9), MaxKeys: 100}))
		for i := range 100_000 {
			if limiter.Allow(strconv.Itoa(i)); i%4 == 0 {
				limiter.Allow("hot")
			}
		}
		if top := limiter.State().Keys[0]; top.Key != "hot" || top.Passed < 15_000 || top.Passed > 35_000 {
			t.Errorf("got %+v, want hot with about 25,000", top)
		}
	})
	t.Run("hide credentials", func(t *testing.T) {
		limiter := must(quota.New(quota.Config{Rate: quota.PerHour(3), Key: quota.ByHeader("Authorization")}))
		expectPassed(t, guardWith(t, limiter), from("", "Authorization", "Bearer 0123456789abcdefghij"), 1, 1)
		if got := limiter.State().Keys[0].Key; got != "…efghij" {
			t.Errorf("got %q", got)
		}
	})
}
