package rules_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/degrade"
	"github.com/headroom/headroom/rules"
)

func TestARefusalRefundsEarlierLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serve(t, `limits:
- {name: route, match: /api/, rate: 1000/s}
- {name: address, key: ip, rate: 50/s}`)
		s.admits(50, 60, from("192.0.2.1:1", "/api/a"))
		if refusal := s.refusal(from("192.0.2.1:2", "/api/a")); refusal.Rule != "address" || refusal.RetryAfter != 20*time.Millisecond {
			t.Errorf("got %v, want the address's limit and 20ms", refusal)
		}
		for i := range 19 {
			s.admits(50, 50, from(fmt.Sprint("198.51.100.", i), "/api/a"))
		}
		if refusal := s.refusal(from("192.0.2.1", "/api/a")); refusal.Rule != "route" {
			t.Errorf("got %v, want the first limit that refuses", refusal)
		}
	})
}

func TestLayersOfLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serve(t, `limits:
- {name: orders, match: /api/order/*, rate: 10000/s}
- {name: admin, match: /api/admin/*, rate: 100/s}
- {name: create, match: createOrder, rate: 5000/s}
- {name: each-route, key: route, rate: 20000/s}`)
		s.admits(10_000, 10_001, get("/api/order/7"))
		s.admits(100, 101, get("/api/admin/users/7"))
		s.admits(5000, 5001, headroom.Request{Route: "createOrder"})
		s.admits(20_000, 20_001, headroom.Request{Route: "anything"})
		s.admits(0, 1, headroom.Request{Route: "DELETE /api/admin/users/{id}"})
	})
}

func TestCallers(t *testing.T) {
	const limits = `caller: header:X-Caller
limits:
- {name: a, match: /x, callers: A, rate: 10/s}
- {name: trial, match: /x, callers: C, rate: 9/s, shadow: true}
- {name: elsewhere, match: /y, callers: [B, C], rate: 3/s}
- {name: rest, match: /x, callers: other, rate: 2/s%s}`
	synctest.Test(t, func(t *testing.T) {
		s := serve(t, fmt.Sprintf(limits, ""))
		for caller, want := range map[string]int{"A": 10, "B": 2, "C": 2, "": 2} {
			s.admits(want, 20, withHeader("X-Caller", caller, "/x"))
		}
		s.admits(3, 20, withHeader("X-Caller", "B", "/y"))
		s.admits(0, 20, withHeader("X-Caller", "C", "/y"))
		s.admits(20, 20, withHeader("X-Caller", "A", "/y"))
		s.apply(fmt.Sprintf(limits, ", if_missing: pass"))
		s.admits(20, 20, get("/x"))
	})
}

func TestListsRunFirstAndDenyWins(t *testing.T) {
	s := serve(t, `trusted_proxies: 10.0.0.0/8
routes: [{match: /admin/status, exempt: true}]
limits: [{name: all, rate: 2/h}]
lists: [{name: office, match: /admin/, allow: 192.0.2.0/24, deny: 192.0.2.66}]`)
	forwarded := func(peer string) headroom.Request {
		return call{path: "/admin/a", peer: peer, header: map[string]string{"X-Forwarded-For": "192.0.2.5"}}.request()
	}
	for _, request := range []headroom.Request{from("192.0.2.66", "/admin/a"), from("203.0.113.9", "/admin/status"), forwarded("203.0.113.9")} {
		if refusal := s.refusal(request); refusal == nil || refusal.Reason != admit.ReasonDenied {
			t.Errorf("%+v: got %v, want a denial", request.Attributes, refusal)
		}
	}
	s.admits(2, 3, forwarded("10.0.0.1:5"))
	s.admits(3, 3, from("192.0.2.5", "/admin/status"))
}

func TestHotValues(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serve(t, `limits:
- {name: sku, key: "query:sku", rate: 100/s, except: {7: 10/s, 8: 10/s burst 30, 9: unlimited, 0: 0/s}}`)
		for sku, want := range map[string]int{"1": 100, "2": 100, "7": 10, "8": 30, "9": 150, "0": 0} {
			s.admits(want, 150, call{path: "/", query: map[string]string{"sku": sku}}.request())
		}
	})
}

func TestEachKindOfKey(t *testing.T) {
	user := rules.WithKey("user", func(_ context.Context, request *headroom.Request) string { return request.Tenant })
	tenant := func(name, path string) headroom.Request {
		request := get(path)
		request.Tenant = name
		return request
	}
	on := func(method, host string) headroom.Request {
		return call{method: method, host: host, path: "/u/1"}.request()
	}
	for key, c := range map[string]struct{ first, same, other headroom.Request }{
		"ip":                       {from("[2001:db8::1]:1", "/u/1"), from("[2001:db8::2]:2", "/u/1"), from("192.0.2.1", "/u/1")},
		"path":                     {get("/u/a"), get("//u/./%61/"), get("/u/b")},
		"path:id":                  {get("/u/a"), get("/U/%61"), get("/u/A")},
		"host":                     {on("GET", "a.example"), on("GET", "A.example.:80"), on("GET", "b.example")},
		"method":                   {on("GET", ""), on("get", ""), on("PUT", "")},
		"metadata:x-app":           {withHeader("X-App", "a", "/u/1"), withHeader("X-App", "a", "/u/2"), get("/u/1")},
		"caller":                   {tenant("a", "/u/1"), tenant("a", "/u/2"), tenant("b", "/u/1")},
		"['func:user', 'path:id']": {tenant("a", "/u/1"), tenant("a", "/u/%31"), tenant("a", "/u/2")},
	} {
		t.Run(key, func(t *testing.T) {
			s := serve(t, "limits:\n- name: a\n  match: /u/{id}\n  rate: 1/h\n  key: "+key, user)
			s.admits(1, 1, c.first)
			s.admits(0, 1, c.same)
			s.admits(1, 2, c.other)
		})
	}
}

func TestAnAmbiguousPathIsChargedOnceForEachValue(t *testing.T) {
	s := serve(t, `limits:
- {name: all, match: [/u/, "/u/{id}/"], rate: 100/h}
- {name: each, match: "/u/{id}/", key: "path:id", rate: 1/h}`)
	s.admits(1, 1, get("/u/1/../2/x"))
	if passed := s.limit("all").Passed; passed != 1 {
		t.Errorf("one request was counted %d times", passed)
	}
	s.admits(0, 1, get("/u/1/x"))
	s.admits(0, 1, get("/u/2/x"))
	s.admits(1, 1, get("/u/3/"+strings.Repeat("%61", 10_000)))
	s.admits(0, 1, get("/u/4/"+strings.Repeat("/", 100_000)))
}

func TestEachAlgorithmIsTheOneNamed(t *testing.T) {
	// 100/s: 100 requests at 0.99 s, then 100 at 1.25 s.
	for algorithm, want := range map[string][2]int{
		"token_bucket": {100, 26}, "fixed_window": {100, 100}, "sliding_log": {100, 0}, "sliding_window": {100, 0},
		"weighted_window": {100, 25}, "pacing, max_wait: 0s": {1, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := serve(t, "limits: [{name: a, rate: 100/s, algorithm: "+algorithm+"}]")
			time.Sleep(990 * time.Millisecond)
			s.admits(want[0], 100, headroom.Request{Route: algorithm})
			time.Sleep(260 * time.Millisecond)
			s.admits(want[1], 100, headroom.Request{Route: algorithm})
		})
	}
	synctest.Test(t, func(t *testing.T) {
		serve(t, "limits: [{name: a, rate: 100/s, algorithm: warm_up, cold_factor: 4}]").admits(25, 100, get("/"))
	})
}

func TestZeroRefusesEverythingAndShadowNothing(t *testing.T) {
	s := serve(t, `limits:
- {name: rate, match: /a, rate: 0/s}
- {name: concurrency, match: /b, concurrency: 0}
- {name: trial, match: /c, rate: 2/h, shadow: true}`)
	s.admits(0, 1, get("/a"))
	s.admits(0, 1, get("/b"))
	s.admits(5, 5, get("/c"))
	if state := s.limit("trial"); state.Passed != 2 || state.Refused != 3 || !state.Shadow {
		t.Errorf("got %+v, want 2 passed and 3 refused in shadow", state)
	}
}

func TestALimitThatCountsOtherRoutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serve(t, "limits: [{name: a, match: read, counts: write, rate: 5/s, algorithm: sliding_log}]")
		read, write := headroom.Request{Route: "read"}, headroom.Request{Route: "write"}
		s.admits(4, 4, write)
		s.admits(20, 20, read)
		s.admits(9, 9, write)
		s.admits(0, 3, read)
		time.Sleep(time.Second)
		s.admits(1, 1, read)
		if state := s.limit("a"); state.Passed != 21 || state.Refused != 3 {
			t.Errorf("got %+v, want only the reads counted", state)
		}
	})
}

func TestRoutesDescribeRequests(t *testing.T) {
	s := serve(t, `tenants: {key: "header:X-Tenant", weights: {acme: 3}}
routes:
- {match: /, priority: sheddable, cost: 2}
- {match: /pay/, priority: critical}
- {match: /pay/report, priority: normal, cost: 9}
- {match: /pay/quote, cost: 1}
- {match: /static/, exempt: true}
- {match: /static/big/, exempt: false}
- {match: "/orgs/{org}/", tenant: "path:org"}`)
	type described struct {
		priority headroom.Priority
		cost     int32
		tenant   string
		weight   float32
		exempt   bool
	}
	plain := described{priority: headroom.Sheddable, cost: 2}
	for path, want := range map[string]described{
		"/other":              plain,
		"/pay/now":            {priority: headroom.Critical, cost: 2},
		"/pay/a%2Fb%20c":      {priority: headroom.Critical, cost: 2},
		"/pay/report":         {priority: headroom.Normal, cost: 9},
		"/pay//REPORT":        {priority: headroom.Normal, cost: 9},
		"/pay/quote":          {priority: headroom.Critical, cost: 1},
		"/static/a":           {priority: headroom.Sheddable, cost: 2, exempt: true},
		"/orgs/acme/x":        {priority: headroom.Sheddable, cost: 2, tenant: "acme", weight: 3},
		"/pay/../other":       plain,
		"/other/../pay/now":   plain,
		"/PAY/now":            plain,
		"/static/big/a":       plain,
		"/static/x/../big/a":  plain,
		"/static/..%2Fsecret": plain,
		"/static/..;/secret":  plain,
	} {
		request, exempt := s.checked(get(path))
		if got := (described{request.Priority, request.Cost, request.Tenant, request.Weight, exempt}); got != want {
			t.Errorf("%s: got %+v, want %+v", path, got, want)
		}
	}
	asked := withHeader("X-Tenant", "claimed", "/other")
	if request, _ := s.checked(asked); request.Tenant != "claimed" {
		t.Errorf("the tenant is %q, want the header's", request.Tenant)
	}
	asked.Tenant = "assigned"
	if request, _ := s.checked(asked); request.Tenant != "assigned" {
		t.Errorf("the tenant is %q, want the program's", request.Tenant)
	}
}

func TestCostIsChargedToLimits(t *testing.T) {
	serve(t, "routes: [{match: /big, cost: 4}]\nlimits: [{name: a, rate: 10/h}]").admits(2, 5, get("/big"))
}

func (s service) fail(times int, request headroom.Request) {
	for range times {
		_ = s.Do(s.tb.Context(), request, func(context.Context) error { return errors.New("broken") })
	}
}

func TestBreakersOnIncomingRoutes(t *testing.T) {
	const breakers = `breakers:
- {name: a, match: /a, error_count: 5, open_for: 30s}
- {name: trial, match: /b, error_count: 5, shadow: true}
`
	synctest.Test(t, func(t *testing.T) {
		s := serve(t, breakers)
		s.fail(5, get("/a"))
		s.fail(5, get("/b"))
		s.apply(breakers + "limits: [{name: unrelated, rate: 100/s}]")
		if refusal := s.refusal(get("/a")); refusal == nil || refusal.Reason != admit.ReasonBreakerOpen {
			t.Errorf("got %v, want the breaker still open after a reload", refusal)
		}
		s.admits(1, 1, get("/b"))
		if states := s.Snapshot().Outgoing.Breakers; len(states) != 2 || states[0].State != "open" || states[1].State != "open" {
			t.Errorf("got %+v, want two open breakers", states)
		} else if states[0].Shadow || !states[1].Shadow {
			t.Errorf("got %+v, want only the second in shadow", states)
		}
		time.Sleep(30 * time.Second)
		s.admits(10, 10, get("/a"))
	})
}

func TestOutgoingCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const outgoing = `outgoing:
- {dependency: stock, limits: [{name: writes, match: put, rate: 2/h}]}
- {dependency: flaky, attempts: 2}
- {dependency: "*", breakers: [error_count: 3]}
`
		guard := newGuard(t)
		calls := client.New(guard)
		s := watch(t, guard, rules.FromText(header+outgoing), rules.WithClient(calls))
		sent := func(want, times int, dependency, route string, result error) {
			t.Helper()
			got := 0
			for range times {
				call := client.Call{Dependency: dependency, Request: admit.Request{Route: route}, Repeatable: true}
				_ = calls.Do(t.Context(), call, func(context.Context) error { got++; return result })
			}
			if got != want {
				t.Errorf("%s %s: sent %d, want %d", dependency, route, got, want)
			}
		}
		sent(2, 5, "stock", "put", nil)
		sent(5, 5, "stock", "get", nil)
		sent(2, 1, "flaky", "get", errors.New("broken"))
		sent(3, 9, "mail", "send", errors.New("broken"))
		s.apply(outgoing + "routes: []")
		sent(0, 1, "stock", "put", nil)
		sent(0, 1, "mail", "send", nil)
		if state := s.limit("writes"); state.Passed != 2 || state.Refused != 4 {
			t.Errorf("got %+v, want 2 passed and 4 refused", state)
		}
	})
}

func TestLevelsAndSwitches(t *testing.T) {
	const features = `routes: [{match: /tips, feature: tips}]
degradation: {%s features: [{name: tips, off_at: 2, switch: %s}]}`
	guard := newGuard(t)
	levels := degrade.New(guard)
	defer levels.Close()
	s := watch(t, guard, rules.FromText(header), rules.WithLevels(levels))
	for _, c := range []struct {
		pin, position string
		want          int
	}{{"", "auto", 1}, {"pin: 1,", "auto", 1}, {"pin: 2,", "auto", 0}, {"pin: 3,", "on", 1}, {"", "off", 0}} {
		s.apply(fmt.Sprintf(features, c.pin, c.position))
		s.admits(c.want, 1, get("/tips"))
		s.admits(1, 1, get("/other"))
	}
}

func TestGateAndCeilingsFollowTheFile(t *testing.T) {
	guard, err := headroom.New()
	if err != nil {
		t.Fatal(err)
	}
	defer guard.Close()
	s := watch(t, guard, rules.FromText(header+"gate: {algorithm: gradient2, max_limit: 7}\nsystem: {in_flight: 1}"))
	permit, err := s.Acquire(t.Context(), get("/"))
	defer permit.Done(nil)
	if refusal := s.refusal(get("/")); err != nil || refusal == nil || refusal.Reason != admit.ReasonSystem || s.Limit("test") != 7 {
		t.Errorf("got %v, %v and a cap of %d; want the ceiling's refusal and a cap of 7", err, refusal, s.Limit("test"))
	}
	s.apply("")
	if s.admits(1, 1, get("/")); s.Limit("test") != 0 {
		t.Errorf("the cap of %d outlived its rule", s.Limit("test"))
	}
}

func TestRulesThatNeedWhatTheProgramLacks(t *testing.T) {
	for want, text := range map[string]string{
		"line 5: a shared limit needs Redis": limit("rate: 1/s", "shared: true"),
		"add it with rules.WithKey":          limit("rate: 1/s", "key: func:user"),
		"pass rules.WithClient":              header + "outgoing: [dependency: a]",
		"pass rules.WithLevels":              header + "degradation: {pin: 1}",
	} {
		if _, err := rules.Watch(t.Context(), newGuard(t), rules.FromText(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAnOffenderOutlastsKeyChurn(t *testing.T) {
	s := serve(t, `limits: [{name: a, key: "path:id", match: "/u/{id}", rate: 10/h, max_keys: 1000}]`)
	s.admits(10, 12, get("/u/offender"))
	for round := range 4 {
		for i := range 5000 {
			s.refusal(get(fmt.Sprintf("/u/%d-%d", round, i)))
		}
		s.admits(0, 2, get("/u/offender"))
	}
}

func TestEveryCountedRequestHoldsARelatedLimit(t *testing.T) {
	s := serve(t, "limits: [{name: a, match: read, counts: write, concurrency: 1}]")
	read, write := headroom.Request{Route: "read"}, headroom.Request{Route: "write"}
	first, _ := s.Acquire(t.Context(), write)
	second, _ := s.Acquire(t.Context(), write)
	first.Done(nil)
	s.admits(0, 1, read)
	second.Done(nil)
	s.admits(1, 1, read)
}

func TestRequestsThatTakeNothingDoNotRefuseEachOther(t *testing.T) {
	for _, quota := range []string{"concurrency: 1", "rate: 1/h", "rate: 1/h, algorithm: sliding_log"} {
		s := serve(t, "limits: [{name: a, match: read, counts: write, "+quota+"}]")
		var readers sync.WaitGroup
		for range 4 {
			readers.Go(func() { s.admits(2000, 2000, headroom.Request{Route: "read"}) })
		}
		readers.Wait()
	}
}

func TestARepeatedHeaderEscapesNothing(t *testing.T) {
	s := serve(t, `lists: [{name: banned, key: "header:X-App", deny: bad}]
limits: [{name: apps, key: "header:X-App", rate: 1/h}]`)
	s.admits(0, 1, withHeader("X-App", "bad\nother", "/"))
	s.admits(1, 1, withHeader("X-App", "good\n1", "/"))
	s.admits(0, 1, withHeader("X-App", "good\n2", "/"))
}

func TestValuesInTheFileAreSpeltAsTheirKey(t *testing.T) {
	s := serve(t, `lists:
- {name: hosts, key: host, deny: Bad.Example}
- {name: methods, key: method, deny: trace}
limits:
- {name: a, key: [method, path], rate: 1/h, except: {"get | /a/": 3/h}}`)
	s.admits(0, 1, call{method: "GET", host: "bad.example:80", path: "/"}.request())
	s.admits(0, 1, call{method: "TRACE", path: "/"}.request())
	s.admits(3, 4, get("/a"))
}
