package headroom_test

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/internal/guardtest"
)

var job = headroom.Request{Route: "job"}

// backlog is what a worker loop did.
type backlog struct {
	mu                  sync.Mutex
	running, most, done int
}

func (b *backlog) count(running, done int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.running, b.done = b.running+running, b.done+done
	b.most = max(b.most, b.running)
}

// consume runs jobs through a Group for a time, as fast as it lets them start.
func (s *service) consume(duration time.Duration, request headroom.Request, work work) *backlog {
	ctx, cancel := context.WithTimeout(s.t.Context(), duration)
	defer cancel()
	group, _ := s.Group(ctx, request)
	result := &backlog{}
	for i := 0; ctx.Err() == nil; i++ {
		if i == 50_000 { // with no cap the loop never blocks, and virtual time stands still
			s.t.Errorf("%d jobs started: the cap does not hold", i)
			break
		}
		group.Go(func() error {
			result.count(1, 0)
			defer result.count(-1, 1)
			return work(context.Background(), 0.7+0.6*float64(i*37%101)/100)
		})
	}
	if err := group.Wait(); errors.Is(err, headroom.ErrRefused) {
		s.t.Errorf("a worker was refused: %v", err)
	}
	return result
}

// fillCap takes worker permits until one has to wait, and returns that caller.
func (s *service) fillCap(ctx context.Context) (held []headroom.Permit, waiter *caller) {
	s.t.Helper()
	for range 20 {
		if waiter = call(ctx, s.Wait, job); waiter.state() != "admitted" {
			return held, waiter
		}
		held = append(held, waiter.permit)
	}
	s.t.Fatal("20 workers started at once, want a cap that starts small")
	return nil, nil
}

func TestWorkersTakeTurnsInOrder(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		held, first := s.fillCap(t.Context())
		equal(t, "Limit", s.Limit("job"), len(held))
		line := []*caller{first}
		for range 50 {
			line = append(line, call(t.Context(), s.Wait, job))
		}
		for len(line) > 0 {
			time.Sleep(10 * ms)
			held[0].Done(nil)
			held = held[1:]
			for len(line) > 0 && line[0].state() == "admitted" {
				held, line = append(held, line[0].permit), line[1:]
			}
			for _, later := range line {
				if state := later.state(); state != "waiting" {
					t.Fatalf("a worker is %s before its turn", state)
				}
			}
		}
	})
}

func TestWorkersAreNeverRefusedHoweverManyWaitHoweverLong(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		query := make(pool, 2).holds(time.Second)
		for range 1000 {
			s.requests.Go(func() {
				permit, err := s.Wait(t.Context(), job)
				equal(t, "Wait", err, nil)
				permit.Done(query(t.Context(), 1))
			})
		}
		s.requests.Wait()
		equal(t, "successes", guardtest.Route(s.Guard, "job").Success, 1000)
	})
}

func TestWorkersFindThePoolsSizeAndKeepItWhenIdle(t *testing.T) {
	for _, slots := range []int{4, 40} {
		t.Run(strconv.Itoa(slots), func(t *testing.T) {
			simulate(t, func(t *testing.T, s *service) {
				query := make(pool, slots).holds(100 * ms)
				first := s.consume(12*time.Second, job, query)
				atLeast(t, "jobs done", first.done, 120*slots*85/100)
				between(t, "cap", s.Limit("job"), slots/2, 2*slots)

				limit := s.Limit("job")
				time.Sleep(time.Hour)
				between(t, "cap after an idle hour", s.Limit("job"), limit, 2*slots)
				second := s.consume(2*time.Second, job, query)
				atLeast(t, "jobs done then", second.done, 20*slots*85/100)
				atMost(t, "most at once then", second.most, 2*slots+1)
			})
		})
	}
}

func TestATrickleOfJobsDoesNotOpenTheCap(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		query := make(pool, 4).holds(20 * ms)
		for range 2000 {
			permit, _ := s.Wait(t.Context(), job)
			permit.Done(query(t.Context(), 1))
		}
		atMost(t, "most at once in the backlog that follows", s.consume(2*time.Second, job, query).most, 12)
	})
}

func TestSheddableWorkersYieldToRequests(t *testing.T) {
	for name, route := range map[string]string{"on their own route": "job", "on the requests' route": "orders"} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, s *service) {
				query := make(pool, 8).holds(40 * ms)
				orders, background := on("orders", 160, query), headroom.Request{Route: route, Priority: headroom.Sheddable}
				s.play(3*time.Second, orders.at(60))
				s.requests.Go(func() { s.consume(22*time.Second, background, query) })
				s.play(3*time.Second, orders.at(60))
				busy := s.play(8*time.Second, orders)[0]
				s.play(3*time.Second, orders.at(400))
				surge := s.play(8*time.Second, orders.at(400))[0]
				atLeast(t, "requests on time at 80% of capacity", busy.onTimeShare(200*ms), 0.97)
				atLeast(t, "goodput under overload, of 200", surge.goodput(200*ms), 170)
			})
		})
	}
}

func TestWaitEndsWithItsContextInEveryMode(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		ctx, cancel := context.WithCancel(t.Context())
		_, waiter := s.fillCap(ctx)
		cancel()
		equal(t, "the waiter", waiter.state(), "context canceled")
		for _, mode := range []headroom.Mode{headroom.Enforce, headroom.Shadow, headroom.Off} {
			s.SetMode(mode)
			equal(t, "a later call in mode "+mode.String(), call(ctx, s.Wait, job).state(), "context canceled")
		}
	})
}

func TestWaitOutlastsACheckThatRefusesForAWhile(t *testing.T) {
	var taken ledger
	var opens time.Time
	door := headroom.CheckFunc(func(_ context.Context, admission *headroom.Admission) *headroom.Refusal {
		admission.Request.Cost += 2
		switch wait := time.Until(opens); {
		case admission.Request.Tenant == "banned":
			return &headroom.Refusal{Reason: "denied"}
		case wait > 0:
			return &headroom.Refusal{Reason: "rate_limit", RetryAfter: min(wait, time.Second)}
		}
		return nil
	})
	simulate(t, func(t *testing.T, s *service) {
		opens = time.Now().Add(3 * time.Second)
		permit, err := s.Wait(t.Context(), job)
		equal(t, "Wait", err, nil)
		equal(t, "time past the opening", time.Since(opens), 0)
		checked, _ := permit.Checked(job)
		equal(t, "cost, which each try starts afresh", checked.Cost, 2)
		permit.Done(nil)
		equal(t, "the earlier check", taken.String(), "4 held, 3 refunded, 1 released")
		equal(t, "refusals counted", guardtest.Route(s.Guard, "job").Refused, 0)
		equal(t, "a refusal with no end", call(t.Context(), s.Wait, headroom.Request{Tenant: "banned"}).state(), "denied")
	}, headroom.WithChecks(&taken, door))
}

func TestWaitNoticesThatItsCheckIsGone(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		equal(t, "SetPolicy", s.SetPolicy(headroom.Policy{Checks: []headroom.Check{refusingFor(time.Hour)}}), nil)
		worker := call(t.Context(), s.Wait, job)
		equal(t, "under the rule", worker.state(), "waiting")
		equal(t, "SetPolicy", s.SetPolicy(headroom.Policy{}), nil)
		equal(t, "without it", worker.state(), "admitted")
	})
}

func TestPaceSkipsChecksAndWaitsOnlyForAFullCap(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		first, second := call(t.Context(), s.Pace, job), call(t.Context(), s.Pace, job)
		time.Sleep(time.Minute)
		equal(t, "the first", first.state(), "admitted")
		equal(t, "the second", second.state(), "waiting")
		first.permit.Done(nil)
		equal(t, "the second then", second.state(), "admitted")
	}, headroom.WithMaxLimit(1), headroom.WithChecks(refusingFor(time.Hour)))
}

func TestAGroupStopsAtItsFirstError(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		group, ctx := s.Group(t.Context(), job)
		var started atomic.Int64
		for i := range 1000 {
			group.Go(func() error {
				started.Add(1)
				if i == 10 {
					return errFailed
				}
				return sleep(ctx, 10*ms)
			})
		}
		equal(t, "Wait", group.Wait(), errFailed)
		equal(t, "the context's cause", context.Cause(ctx), errFailed)
		between(t, "jobs started", started.Load(), 11, 100)
		equal(t, "in flight", s.Snapshot().InFlight, 0)
	})
}

func TestAGroupRunsEveryJobAndThenEndsItsContext(t *testing.T) {
	for _, mode := range []headroom.Mode{headroom.Enforce, headroom.Shadow, headroom.Off} {
		t.Run(mode.String(), func(t *testing.T) {
			simulate(t, func(t *testing.T, s *service) {
				group, ctx := s.Group(t.Context(), job)
				var done atomic.Int64
				for range 100 {
					group.Go(func() error {
						defer done.Add(1)
						return sleep(ctx, 10*ms)
					})
				}
				equal(t, "Wait", group.Wait(), nil)
				equal(t, "jobs done", done.Load(), 100)
				equal(t, "the context", ctx.Err(), context.Canceled)
			}, headroom.WithMode(mode))
		})
	}
}

func TestAGroupThatSkippedAJobSaysSo(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		skipped := func(ctx context.Context) string {
			group, _ := s.Group(ctx, job)
			group.Go(func() error { return errFailed })
			return describe(group.Wait())
		}
		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		equal(t, "with a cancelled context", skipped(cancelled), "context canceled")
		s.Close()
		equal(t, "on a closed guard", skipped(t.Context()), "closed")
	})
}

func TestFailingJobsDoNotOpenTheCap(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		query := make(pool, 4).holds(20 * ms)
		s.consume(2*time.Second, job, query)
		// The database refuses connections for a while, and each job is put back.
		var jobs sync.WaitGroup
		for range 5000 {
			permit, _ := s.Wait(t.Context(), job)
			jobs.Go(func() { permit.Done(fails(5*ms)(t.Context(), 1)) })
		}
		jobs.Wait()
		atMost(t, "most at once when it is back", s.consume(time.Second, job, query).most, 16)
	})
}

func TestEachOfManyKindsOfJobGetsOn(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		for i := range 20 {
			permit, _ := s.Wait(t.Context(), headroom.Request{Route: "job-" + strconv.Itoa(i)})
			permit.Done(waits(100*ms)(t.Context(), 1))
		}
		// Their idle caps must not hold back requests, or stand in the way of protecting them.
		orders := s.overload("orders")
		s.requests.Go(func() {
			emails := s.consume(4*time.Second, headroom.Request{Route: "job-0"}, make(pool, 10).holds(100*ms))
			atLeast(t, "jobs done on a pool of their own, of 400", emails.done, 320)
		})
		atLeast(t, "goodput, of 200", s.play(4*time.Second, orders)[0].goodput(100*ms), 170)
	})
}
