package sentinel_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/internal/guardtest"
	headroomhttp "github.com/headroom/headroom/middleware/http"
	"github.com/headroom/headroom/rules"
	"github.com/headroom/headroom/rules/sentinel"
)

const ms = time.Millisecond

var errBroken = errors.New("broken")

// service is a guard under imported rules, in virtual time.
type service struct {
	*testing.T
	guard *headroom.Guard
}

// call is an entry in Sentinel's terms.
type call struct{ resource, origin, arg string }

type argKey struct{}

func imported(t *testing.T, name, file string, test func(service)) {
	t.Run(name, func(t *testing.T) {
		text, findings, err := importText(sentinel.Options{}, file)
		if err != nil || slices.ContainsFunc(findings, differs) {
			t.Fatal(findings, err)
		}
		synctest.Test(t, func(t *testing.T) {
			guard := guardtest.New(t)
			live, err := rules.Watch(t.Context(), guard, rules.FromText(text), rules.WithKey("arg0", func(ctx context.Context, _ *headroom.Request) string {
				arg, _ := ctx.Value(argKey{}).(string)
				return arg
			}))
			if err != nil {
				t.Fatal(err)
			}
			defer live.Close()
			test(service{t, guard})
		})
	})
}

func (s service) acquire(c call) (headroom.Permit, error) {
	return s.guard.Acquire(context.WithValue(s.Context(), argKey{}, c.arg), headroom.Request{Route: c.resource, Tenant: c.origin})
}

// start makes so many calls at once, and returns the permits and when each was given.
func (s service) start(c call, calls int) (permits []headroom.Permit, delays []time.Duration) {
	var mu sync.Mutex
	var group sync.WaitGroup
	begin := time.Now()
	for range calls {
		group.Go(func() {
			if permit, err := s.acquire(c); err == nil {
				mu.Lock()
				defer mu.Unlock()
				permits, delays = append(permits, permit), append(delays, time.Since(begin))
			}
		})
	}
	group.Wait()
	return permits, delays
}

// hold expects that so many of the calls pass, and returns what ends them.
func (s service) hold(c call, calls, want int) (finish func(error)) {
	s.Helper()
	permits, _ := s.start(c, calls)
	if len(permits) != want {
		s.Errorf("%+v: %d of %d calls passed, want %d", c, len(permits), calls, want)
	}
	return func(err error) {
		for _, permit := range permits {
			permit.Done(err)
		}
	}
}

func (s service) pass(c call, calls, want int) {
	s.Helper()
	s.hold(c, calls, want)(nil)
}

func (s service) paces(c call, calls int, want ...time.Duration) {
	s.Helper()
	if _, delays := s.start(c, calls); !slices.Equal(delays, want) {
		s.Errorf("%+v: calls began after %v, want %v", c, delays, want)
	}
}

// secondOfDemand offers a call every 2 ms for a second, and returns how many passed.
func (s service) secondOfDemand(c call) (passed int) {
	for range 500 {
		if permit, err := s.acquire(c); err == nil {
			permit.Done(nil)
			passed++
		}
		time.Sleep(2 * ms)
	}
	return passed
}

var a, b = call{resource: "a"}, call{resource: "b"}

func TestFlow(t *testing.T) {
	for name, file := range map[string]string{
		"Java": `[{"resource": "a", "count": 20.9}]`,
		"Go":   `[{"resource": "a", "threshold": 20.9, "refResource": "b", "maxQueueingTimeMs": 900}]`,
	} {
		imported(t, name+" counts in a window, with no refill inside it", file, func(s service) {
			s.pass(a, 30, 20)
			s.pass(b, 30, 30)
			time.Sleep(490 * ms)
			s.pass(a, 30, 0)
			time.Sleep(510 * ms)
			s.pass(a, 30, 20)
		})
	}
	for name, file := range map[string]string{
		"a rate of 0":           `[{"resource": "a", "count": 0}]`,
		"less than one":         `[{"resource": "a", "count": 0.5}]`,
		"pacing at 0":           `[{"resource": "a", "count": 0, "controlBehavior": 2}]`,
		"warming up to 0":       `[{"resource": "a", "count": 0, "controlBehavior": 1}]`,
		"a concurrency of 0":    `[{"resource": "a", "count": 0, "grade": 0}]`,
		"Go's pacing below one": `[{"resource": "a", "threshold": 0.5, "controlBehavior": 1}]`,
	} {
		imported(t, name+" refuses everything", file, func(s service) { s.pass(a, 3, 0) })
	}
	for name, file := range map[string]string{
		"Java's grade 0": `[{"resource": "a", "count": 3, "grade": 0, "controlBehavior": 2}]`,
		"Go's isolation": `[{"resource": "a", "threshold": 3, "metricType": 0}]`,
	} {
		imported(t, name+" bounds calls in flight", file, func(s service) {
			finish := s.hold(a, 5, 3)
			time.Sleep(time.Second)
			s.pass(a, 1, 0)
			finish(nil)
			s.pass(a, 5, 3)
		})
	}
	imported(t, "all rules on a resource apply", `[{"resource": "a", "threshold": 5}, {"resource": "a", "threshold": 8, "statIntervalInMs": 10000}]`, func(s service) {
		s.pass(a, 9, 5)
		time.Sleep(time.Second)
		s.pass(a, 9, 3)
	})
	imported(t, "Java paces for 500 ms by default", `[{"resource": "a", "count": 5, "controlBehavior": 2}]`, func(s service) {
		s.paces(a, 9, 0, 200*ms, 400*ms)
	})
	imported(t, "pacing keeps a fraction", `[{"resource": "a", "count": 2.5, "controlBehavior": 2, "maxQueueingTimeMs": 800}]`, func(s service) {
		s.paces(a, 9, 0, 400*ms, 800*ms)
	})
	imported(t, "Go's behaviour 1 paces, with no wait by default", `[{"resource": "a", "threshold": 10, "controlBehavior": 1}]`, func(s service) {
		s.paces(a, 9, 0)
		time.Sleep(100 * ms)
		s.paces(a, 9, 0)
	})
	for name, c := range map[string]struct {
		file string
		cold int
	}{
		"Java's behaviour 1": {`[{"resource": "a", "count": 90, "controlBehavior": 1}]`, 30},
		"Java's behaviour 3": {`[{"resource": "a", "count": 90, "controlBehavior": 3, "maxQueueingTimeMs": 1}]`, 30},
		"Go's cold factor":   {`[{"resource": "a", "threshold": 90, "tokenCalculateStrategy": 1, "warmUpPeriodSec": 10, "warmUpColdFactor": 6}]`, 15},
	} {
		imported(t, name+" warms up", c.file, func(s service) {
			first, last := s.secondOfDemand(a), 0
			for range 12 {
				last = s.secondOfDemand(a)
			}
			if first < c.cold-2 || first > c.cold*4/3 || last < 83 || last > 92 {
				s.Errorf("%d passed in the first second and %d in the last, want about %d and 90", first, last, c.cold)
			}
		})
	}
	for name, file := range map[string]string{
		"Java": `[{"resource": "a", "count": 5, "strategy": 1, "refResource": "b"}]`,
		"Go":   `[{"resource": "a", "threshold": 5, "relationStrategy": 1, "refResource": "b"}]`,
	} {
		imported(t, name+" counts a related resource", file, func(s service) {
			s.pass(a, 20, 20)
			s.pass(b, 4, 4)
			s.pass(a, 20, 20)
			s.pass(b, 20, 20)
			s.pass(a, 1, 0)
			time.Sleep(time.Second)
			s.pass(a, 20, 20)
		})
	}
	imported(t, "a named caller, the others, and all together", `[
		{"resource": "a", "count": 10, "limitApp": "A"},
		{"resource": "a", "count": 2, "limitApp": "other"},
		{"resource": "a", "count": 20, "limitApp": "default"}]`, func(s service) {
		s.pass(call{"a", "A", ""}, 20, 10)
		s.pass(call{"a", "B", ""}, 20, 2)
		s.pass(call{"a", "C", ""}, 20, 2)
		s.pass(a, 20, 6)
	})
	imported(t, "an expression counts each resource apart", `[{"resource": "job[0-9]", "regex": true, "count": 2}]`, func(s service) {
		s.pass(call{resource: "job1"}, 5, 2)
		s.pass(call{resource: "job2"}, 5, 2)
		s.pass(call{resource: "job22"}, 5, 5)
	})
}

func TestHotParameters(t *testing.T) {
	value := func(arg string) call { return call{resource: "a", arg: arg} }
	for name, file := range map[string]string{
		"Java": `[{"resource": "a", "paramIdx": 0, "count": 4, "burstCount": 2, "durationInSec": 2, "paramFlowItemList": [
			{"object": "07", "classType": "int", "count": 1}, {"object": "x", "classType": "java.lang.String", "count": 0}]}]`,
		"Go": `[{"resource": "a", "metricType": 1, "paramIndex": 0, "threshold": 4, "burstCount": 2, "durationInSec": 2, "specificItems": [
			{"valKind": 0, "valStr": "07", "threshold": 1}, {"valKind": 1, "valStr": "x", "threshold": 0}]}]`,
	} {
		imported(t, name+" holds count and burst for each value", file, func(s service) {
			s.pass(value("1"), 9, 6)
			s.pass(value("2"), 9, 6)
			s.pass(value("7"), 9, 3)
			s.pass(value("x"), 9, 0)
			s.pass(value(""), 9, 9)
			time.Sleep(2001 * ms)
			s.pass(value("1"), 9, 4)
			s.pass(value("7"), 9, 1)
		})
	}
	imported(t, "only an exception passes a count of 0", `[{"resource": "a", "paramIdx": 0, "count": 0, "paramFlowItemList": [{"object": 2, "count": 1}]}]`, func(s service) {
		s.pass(value("1"), 3, 0)
		s.pass(value("2"), 3, 1)
		time.Sleep(900 * ms)
		s.pass(value("2"), 3, 0)
	})
	imported(t, "Go's default is concurrency", `[{"resource": "a", "paramIndex": 0, "threshold": 2, "specificItems": [{"valKind": 2, "valStr": "TRUE", "threshold": 3}]}]`, func(s service) {
		s.pass(value("1"), 5, 2)
		s.pass(value("1"), 5, 2)
		s.pass(value("true"), 5, 3)
	})
	imported(t, "pacing is for each value", `[{"resource": "a", "paramIdx": 0, "count": 10, "controlBehavior": 2, "maxQueueingTimeMs": 250}]`, func(s service) {
		s.paces(value("1"), 9, 0, 100*ms, 200*ms)
		s.paces(value("2"), 9, 0, 100*ms, 200*ms)
	})
}

func TestAuthority(t *testing.T) {
	imported(t, "names are exact, and no name passes", `[{"resource": "a", "limitApp": "web,app"}, {"resource": "b", "limitApp": "bot", "strategy": 1}]`, func(s service) {
		for c, want := range map[call]int{
			{"a", "app", ""}: 1, {"a", "we", ""}: 0, {"a", "Web", ""}: 0, a: 1,
			{"b", "bot", ""}: 0, {"b", "robot", ""}: 1, b: 1,
		} {
			s.pass(c, 1, want)
		}
	})
}

func TestSystem(t *testing.T) {
	for name, c := range map[string]struct {
		file string
		want int
	}{
		"Java refuses above maxThread":    {`[{"maxThread": 3, "qps": -1}, {"maxThread": 5}]`, 4},
		"Go refuses at the trigger":       {`[{"metricType": 2, "triggerCount": 3}]`, 3},
		"Java rounds a rate down":         {`[{"qps": 2.5}]`, 2},
		"Go rounds a rate up":             {`[{"metricType": 3, "triggerCount": 2.5}]`, 3},
		"negative thresholds are all off": {`[{"qps": -1, "avgRt": -1, "maxThread": -1, "highestSystemLoad": -1, "highestCpuUsage": -1}]`, 9},
	} {
		imported(t, name, c.file, func(s service) {
			defer s.hold(a, 9, c.want)(nil)
			time.Sleep(490 * ms)
			if c.want < 9 {
				s.pass(b, 1, 0)
			}
		})
	}
}

func TestBreakers(t *testing.T) {
	// opens gives the outcomes that leave the breaker closed, then one more bad call.
	opens := func(good, bad int, slow, openFor time.Duration, probes int) func(service) {
		return func(s service) {
			badCalls := func(calls int) {
				finish := s.hold(a, calls, calls)
				time.Sleep(slow)
				finish(map[bool]error{true: errBroken}[slow == 0])
			}
			s.pass(a, good, good)
			badCalls(bad)
			badCalls(1)
			s.pass(a, 1, 0)
			s.pass(b, 1, 1)
			time.Sleep(openFor - ms)
			s.pass(a, 1, 0)
			time.Sleep(ms)
			s.pass(a, 9, probes)
			s.pass(a, 9, 9)
		}
	}
	for name, c := range map[string]struct {
		file string
		test func(service)
	}{
		"Java opens above a ratio":  {`"grade": 1, "count": 0.5, "timeWindow": 3`, opens(5, 5, 0, 3*time.Second, 1)},
		"Go opens at a ratio":       {`"strategy": 1, "threshold": 0.5, "retryTimeoutMs": 30, "statIntervalMs": 1000`, opens(5, 4, 0, 30*ms, 1)},
		"Java opens above a count":  {`"grade": 2, "count": 6, "timeWindow": 1`, opens(0, 6, 0, time.Second, 1)},
		"Go opens at a count":       {`"strategy": 2, "threshold": 6, "retryTimeoutMs": 30, "statIntervalMs": 1000, "probeNum": 3`, opens(0, 5, 0, 30*ms, 3)},
		"Java needs five calls":     {`"grade": 2, "count": 1, "timeWindow": 1`, opens(0, 4, 0, time.Second, 1)},
		"Java opens on any error":   {`"grade": 1, "count": 0, "timeWindow": 1`, opens(50, 0, 0, time.Second, 1)},
		"Java opens when all slow":  {`"count": 20, "timeWindow": 1`, opens(0, 4, 21*ms, time.Second, 1)},
		"Java opens on any slow":    {`"count": 20, "slowRatioThreshold": 0, "timeWindow": 1`, opens(50, 0, 21*ms, time.Second, 1)},
		"Java opens above slowness": {`"count": 20, "slowRatioThreshold": 0.2, "timeWindow": 1`, opens(8, 2, 21*ms, time.Second, 1)},
		"Go opens at slowness":      {`"maxAllowedRtMs": 20, "threshold": 0.2, "retryTimeoutMs": 30, "statIntervalMs": 1000`, opens(8, 1, 21*ms, 30*ms, 1)},
		"errors expire with the window": {`"grade": 2, "count": 3, "minRequestAmount": 1, "timeWindow": 1`, func(s service) {
			for range 3 {
				s.hold(a, 3, 3)(errBroken)
				time.Sleep(time.Second)
			}
		}},
	} {
		imported(t, name, `[{"resource": "a", `+c.file+`}]`, c.test)
	}
}

func TestWebResourcesMatchRequests(t *testing.T) {
	imported(t, "over HTTP", `[
		{"resource": "GET:/users/:id", "count": 0}, {"resource": "/orders/{id}", "count": 0}, {"resource": "/docs/", "count": 0},
		{"resource": "shop.v1.Stock/Get", "count": 0}, {"resource": "*", "count": 0}]`, func(s service) {
		handler := headroomhttp.Middleware(s.guard)(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		for request, want := range map[string]int{
			"GET /users/7": 429, "POST /users/7": 200, "GET /users/7/pets": 200, "PUT /orders/1": 429,
			"GET /docs/": 429, "GET /docs/a": 200, "POST /shop.v1.Stock/Get": 429,
		} {
			method, path, _ := strings.Cut(request, " ")
			reply := httptest.NewRecorder()
			if handler.ServeHTTP(reply, httptest.NewRequest(method, path, nil)); reply.Code != want {
				s.Errorf("%s: %d, want %d", request, reply.Code, want)
			}
		}
		s.pass(call{resource: "GET:/users/:id"}, 1, 0)
	})
}
