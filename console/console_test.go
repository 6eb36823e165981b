package console

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/internal/guardtest"
	"github.com/headroom/headroom/internal/telemetrytest"
	"github.com/headroom/headroom/rules"
	"github.com/headroom/headroom/systemguard"
)

func newConsole(t testing.TB, guard *headroom.Guard, options ...Option) *Console {
	t.Helper()
	c, err := New(guard, options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

func get(c http.Handler, target string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	c.ServeHTTP(w, httptest.NewRequest(http.MethodGet, target, nil))
	return w
}

func state(t *testing.T, c *Console, query string) (v view) {
	t.Helper()
	if err := json.Unmarshal(get(c, "/?state"+query).Body.Bytes(), &v); err != nil {
		t.Fatal(err)
	}
	return v
}

func pass(duration time.Duration) {
	time.Sleep(duration)
	synctest.Wait()
}

// offer sends requests at a steady rate to a pool whose slots take 20 ms each, until ctx ends.
func offer(ctx context.Context, guard *headroom.Guard, request headroom.Request, perSecond int, pool chan struct{}) {
	var calls sync.WaitGroup
	defer calls.Wait()
	// A ticker would drop arrivals on a busy machine.
	for due := time.Now(); ctx.Err() == nil; time.Sleep(time.Until(due)) {
		due = due.Add(time.Second / time.Duration(perSecond))
		calls.Go(func() {
			guard.Do(context.Background(), request, func(context.Context) error {
				pool <- struct{}{}
				time.Sleep(20 * time.Millisecond)
				<-pool
				return nil
			})
		})
	}
}

func offerFor(duration time.Duration, guard *headroom.Guard, perSecond int, pool chan struct{}) {
	ctx, cancel := context.WithTimeout(context.Background(), duration)
	defer cancel()
	offer(ctx, guard, headroom.Request{Route: "GET /orders"}, perSecond, pool)
}

func wantText[T any](t *testing.T, got T, want ...string) {
	t.Helper()
	text := fmt.Sprintf("%+v", got)
	for _, part := range want {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from %s", part, text)
		}
	}
}

func TestVerdictThroughAnOverload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := guardtest.New(t, headroom.WithoutSystem())
		c, pool := newConsole(t, guard), make(chan struct{}, 4) // 200 a second
		wantText(t, state(t, c, "").Verdict, "Tone:idle")

		offerFor(10*time.Second, guard, 100, pool)
		wantText(t, state(t, c, "").Verdict, "Tone:calm", "Not refusing", "100 requests a second", "None in the last 10 s")

		surge := time.Now()
		offerFor(20*time.Second, guard, 600, pool)
		v := state(t, c, "")
		wantText(t, v.Verdict, "Tone:alarm", "Refusing 6", "% of GET /orders", "downstream of GET /orders", "times the capacity downstream")
		if since := time.UnixMilli(v.Verdict.Facts[2].Time).Sub(surge); since.Abs() > 2*time.Second {
			t.Errorf("the spell is said to begin %v after the surge", since)
		}
		var times float64
		if fmt.Sscan(v.Verdict.Facts[3].Lines[0], &times); times < 2.5 || times > 3.5 {
			t.Errorf("%v times the capacity is asked for, want about 3", times)
		}
		wantText(t, v.Moves, "cap ")
		wantText(t, v.Events, "cap none ->", "refusing on GET /orders")

		offerFor(15*time.Second, guard, 100, pool)
		wantText(t, state(t, c, "").Verdict, "Not refusing", "Last refusal", " s ago")

		guard.SetMode(headroom.Off)
		pass(time.Second)
		wantText(t, state(t, c, "").Verdict, "Off")
	})
}

func TestShadowVerdictIsAShareOfArrivals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := guardtest.New(t, headroom.WithoutSystem(), headroom.WithMode(headroom.Shadow))
		c, pool := newConsole(t, guard), make(chan struct{}, 4)
		offerFor(5*time.Second, guard, 100, pool)
		var load sync.WaitGroup
		defer load.Wait()
		// Nothing is refused, so the queue grows and only a third of the arrivals end.
		load.Go(func() { offerFor(10*time.Second, guard, 600, pool) })
		pass(9 * time.Second)
		v := state(t, c, "").Verdict
		wantText(t, v, "of 600 requests a second")
		var percent int
		if fmt.Sscanf(v.Headline, "Shadow: would refuse %d", &percent); percent < 50 || percent > 100 {
			t.Errorf("the headline is %q", v.Headline)
		}
	})
}

func TestVerdictNamesEachCause(t *testing.T) {
	refuse := func(reason admit.Reason) headroom.Option {
		return headroom.WithChecks(headroom.CheckFunc(func(context.Context, *headroom.Admission) *headroom.Refusal {
			return &headroom.Refusal{Reason: reason}
		}))
	}
	for name, test := range map[string]struct {
		options []headroom.Option
		want    []string
	}{
		"a fixed maximum": {[]headroom.Option{headroom.WithMaxLimit(1)}, []string{"alarm", "fixed maximum of 1", "maximum, if the service can"}},
		"a ceiling":       {[]headroom.Option{headroom.WithCeilings(systemguard.Ceilings{Rate: 50})}, []string{"alarm", "Refusing 75%", "more than 50 requests", "higher rate ceiling"}},
		"a rule":          {[]headroom.Option{refuse(admit.ReasonRateLimit)}, []string{"warning", "Refusing 100%", "Rule per-ip: 50/s for each ip."}},
		"a breaker":       {[]headroom.Option{refuse(admit.ReasonBreakerOpen)}, []string{"Breaker stock is open"}},
		"a feature":       {[]headroom.Option{refuse(admit.ReasonFeatureOff)}, []string{"Feature coupons is off"}},
		"a user's check":  {[]headroom.Option{refuse("maintenance")}, []string{`"maintenance"`, "200 of 200 requests a second", "None is critical."}},
		"shadow mode":     {[]headroom.Option{refuse("maintenance"), headroom.WithMode(headroom.Shadow)}, []string{"warning", "Shadow: would refuse"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				guard := guardtest.New(t, test.options...)
				guard.AddSource(everySection(time.Now(), "stock"))
				c := newConsole(t, guard)
				time.Sleep(time.Millisecond) // so that no request arrives at the instant of a sample
				offerFor(8*time.Second, guard, 200, make(chan struct{}, 100))
				wantText(t, state(t, c, "").Verdict, test.want...)
			})
		})
	}
}

// everySection reports a service that uses every feature, with name wherever a name can stand.
func everySection(start time.Time, name string) admit.Source {
	return telemetrytest.Source(func(s *admit.Snapshot) {
		n := uint64(s.Time.Sub(start).Seconds())
		s.Tenants = append(s.Tenants, admit.TenantState{Name: name, Share: 0.8, RefusedShare: 0.7})
		s.Groups = append(s.Groups, admit.GroupState{Name: "group-9", Limit: 12, Workers: true})
		s.Rules = admit.RulesState{
			Version: "4f2a", LoadedAt: start, Error: "line 7: unknown key " + name,
			Limits: []admit.LimitState{{
				Name: "per-ip", Description: "50/s for each ip", Shared: true, Passed: 50 * n, Refused: 7 * n,
				Keys: []admit.KeyState{{Key: name, Passed: 900, Refused: 300}},
			}},
			Stores: []admit.StoreState{{Name: "redis://cache:6379", DownSince: start, Error: "connection refused"}},
		}
		s.Outgoing.AddDependency(admit.DependencyState{Name: name, Success: 33 * n, Refused: n, Throttle: 0.25})
		s.Outgoing.AddBreaker(admit.BreakerState{Name: name, State: "half_open", Since: start, Trips: 2})
		s.Degradation = admit.DegradationState{InUse: true, Level: 2, Load: 0.93, Features: []admit.FeatureState{{Name: "coupons", OffAt: 2}}}
		s.Degradation.AddFallback(admit.FallbackState{Name: name, Cached: 11 * n})
	})
}

func TestChartKeepsUncappedRequestsApartFromTheCap(t *testing.T) {
	now := &admit.Snapshot{InFlight: 30, Groups: []admit.GroupState{{Limit: 12, InFlight: 11}}}
	wantText(t, window{now, now}.point(now.Time), "Cap:12 InFlight:11 Uncapped:19")
	now.Groups = nil
	wantText(t, window{now, now}.point(now.Time), "Cap:NaN InFlight:30 Uncapped:NaN")
}

func TestSectionsShowOnlyWhenPresent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := guardtest.New(t)
		c := newConsole(t, guard)
		if v := state(t, c, ""); len(v.Tables) != 2 || len(v.Warnings) != 0 || v.Editable {
			t.Errorf("a bare guard shows %+v", v)
		}
		guard.AddSource(everySection(time.Now(), "stock"))
		pass(70 * time.Second)
		v := state(t, c, "")
		wantText(t, v.Warnings, "line 7", "redis://cache:6379 has been down for 1 min 10 s", "not closed: stock", "level 2", "off: coupons")
		wantText(t, v.Tables, "pacing workers 12", "[stock 80% 70%]", "Version 4f2a", "(shared) stock (300 of 1,200) 50 7 3,500 490",
			"connection refused", "[stock – 0 33 0 0 1 0 25% –]", "half-open for 1 min 10 s 2", "Level 2, at a load of 93%", "[stock 11 0]")
	})
}

func TestABreakerInShadowIsNoWarning(t *testing.T) {
	guard := guardtest.New(t)
	guard.AddSource(telemetrytest.Source(func(s *admit.Snapshot) {
		s.Outgoing.AddBreaker(admit.BreakerState{Name: "stock", State: "open", Shadow: true})
	}))
	v := state(t, newConsole(t, guard), "")
	wantText(t, v.Tables, "{Alert:false Cells:[stock open (shadow: refuses nothing)")
	if len(v.Warnings) > 0 {
		t.Errorf("the warnings are %q", v.Warnings)
	}
}

func TestHistoryIsBoundedAndSentOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := guardtest.New(t, headroom.WithoutSystem())
		guard.SetMode(headroom.Shadow)
		c := newConsole(t, guard)
		for i := range 300 {
			guard.Do(context.Background(), headroom.Request{Route: fmt.Sprint("route ", i)}, func(context.Context) error { return nil })
			guard.Publish(headroom.Event{Kind: admit.EventLimit, Message: fmt.Sprint("move ", i)})
			pass(3 * time.Second)
		}
		v := state(t, c, "")
		if len(v.Points) != keptPoints || len(v.Moves) != keptEvents || v.Moves[0].Text != "move 299" {
			t.Errorf("%d points and %d moves, the first %+v", len(v.Points), len(v.Moves), v.Moves[0])
		}
		if routes := v.Tables[0]; len(routes.Rows) != shownRows || routes.Omitted == 0 {
			t.Errorf("%d routes shown and %d left out", len(routes.Rows), routes.Omitted)
		}
		// It came before the console did, and the moves have not pushed it out.
		wantText(t, v.Events, "enforce -> shadow")

		pass(2 * time.Second)
		for query, want := range map[string]int{
			fmt.Sprint("&recording=", v.Recording, "&after=", v.PointCount): 2,
			fmt.Sprint("&recording=earlier&after=", v.PointCount):           keptPoints,
			"&recording=" + v.Recording + "&after=99999":                    keptPoints,
			"&recording=" + v.Recording + "&after=-9223372036854775808":     keptPoints,
		} {
			if got := len(state(t, c, query).Points); got != want {
				t.Errorf("%s: %d points, want %d", query, got, want)
			}
		}
	})
}

type stalledWriter struct {
	http.ResponseWriter
	release chan struct{}
}

func (w stalledWriter) Write(p []byte) (int, error) { <-w.release; return len(p), nil }

func TestAStalledReaderHoldsNothingUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := guardtest.New(t)
		c, stalled := newConsole(t, guard), stalledWriter{httptest.NewRecorder(), make(chan struct{})}
		defer close(stalled.release)
		go c.ServeHTTP(stalled, httptest.NewRequest(http.MethodGet, "/?state", nil))
		offerFor(3*time.Second, guard, 10, make(chan struct{}, 10))
		pass(time.Second / 2)
		if got := state(t, c, "").PointCount; got != 3 {
			t.Errorf("%d points after 3 s", got)
		}
		guard.Close()
		pass(time.Second)
		wantText(t, state(t, c, "").Verdict, "Off")
	})
}

func TestServesItsFilesAndNothingElse(t *testing.T) {
	c := newConsole(t, guardtest.New(t))
	for target, want := range map[string]string{
		"/": "200 text/html", "/debug/headroom": "200 text/html", "/a/?asset=page.js": "200 text/javascript",
		"/?asset=uPlot.LICENSE.txt": "200 text/plain", "/?asset=../console.go": "404", "/?asset=": "404", "/?action=read": "200 text/html",
	} {
		w := get(c, target)
		wantText(t, fmt.Sprint(w.Code, " ", w.Header().Get("Content-Type")), want)
		wantText(t, w.Header().Get("Content-Security-Policy"), "default-src 'none'", "frame-ancestors 'none'")
	}
}

func TestNewNamesWhatIsWrong(t *testing.T) {
	_, err := New(nil)
	wantText(t, err, "guard is nil")
	_, err = New(guardtest.New(t), nil)
	wantText(t, err, "option is nil")
	_, err = New(guardtest.New(t), WithToken("clé"))
	wantText(t, err, "printable ASCII")
}

func TestFormats(t *testing.T) {
	for want, got := range map[string]string{
		"0.03": formatNumber(0.031), "0.1": formatNumber(0.099), "2.5": formatNumber(2.54), "10": formatNumber(9.96), "1,002,003": formatNumber(1002003),
		"under 0.1%": formatShare(1, 5000), "99%": formatShare(999, 1000), "100%": formatShare(3, 3), "0%": formatShare(1, 0),
		"a and b": formatList([]string{"a", "b"}), "a, b, c and 2 more": formatList(strings.Fields("a b c d e")),
		"1.04": formatRatio(1.04), "2 h 5 min": formatAge(125 * time.Minute), "250\u00a0µs": formatLatency(250 * time.Microsecond),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// BenchmarkState is one second's work with a page open: a sample, and a reply with its point.
func BenchmarkState(b *testing.B) {
	for _, size := range []struct{ routes, limits int }{{100, 0}, {1000, 0}, {2000, 0}, {100, 1000}, {100, 10_000}} {
		b.Run(fmt.Sprintf("routes=%d/limits=%d", size.routes, size.limits), func(b *testing.B) {
			guard, text := guardtest.New(b), []byte("version: 1\nlimits: [")
			for i := range size.limits {
				text = fmt.Appendf(text, "{name: l%d, match: '/api/v1/things%[1]d/', key: route, rate: 100/s},\n", i)
			}
			live, err := rules.Watch(b.Context(), guard, rules.FromText(string(text)+"]"))
			if err != nil {
				b.Fatal(err)
			}
			defer live.Close()
			telemetrytest.ServeRoutes(b, guard, size.routes, 50)
			c := newConsole(b, guard)
			c.Close()
			for b.Loop() {
				c.recorder.addSnapshot(guard.Snapshot())
				get(c, fmt.Sprint("/?state&recording=", c.recorder.id, "&after=", c.recorder.pointCount-1))
			}
		})
	}
}
