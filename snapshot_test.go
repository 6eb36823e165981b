package headroom_test

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/internal/guardtest"
)

// expectFinite uses JSON, which has no NaN and no infinity.
func expectFinite(t *testing.T, snapshot headroom.Snapshot) {
	t.Helper()
	if _, err := json.Marshal(snapshot); err != nil {
		t.Errorf("%v in %+v", err, snapshot.Groups)
	}
}

func TestASnapshotDescribesAnOverload(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		began := time.Now()
		s.play(2*time.Second, s.overload("orders"), on("about", 10, waits(ms)))
		snapshot := s.Snapshot()
		expectFinite(t, snapshot)
		if len(snapshot.Groups) != 1 || len(snapshot.Routes) != 2 {
			t.Fatalf("got %+v and %+v, want one group and two routes", snapshot.Groups, snapshot.Routes)
		}
		group, about, orders := snapshot.Groups[0], snapshot.Routes[0], snapshot.Routes[1]
		equal(t, "time", snapshot.Time, time.Now())
		equal(t, "group of orders", orders.Group, group.Name)
		equal(t, "group of the other route", about.Group, "")
		equal(t, "in flight", snapshot.InFlight, orders.InFlight+about.InFlight)
		equal(t, "the group's in flight", group.InFlight, orders.InFlight)
		equal(t, "refusals", snapshot.Refusals[0], admit.RefusalCount{Reason: "overload", Count: orders.Refused})
		between(t, "baseline", orders.Baseline, 15*ms, 25*ms)
		between(t, "latency", orders.Latency, 16*ms, 60*ms)
		between(t, "throughput", group.Throughput, 160, 230)
		between(t, "downstream saturation", snapshot.Saturation.Downstream, 2.5, 3.6)
		equal(t, "local saturation", snapshot.Saturation.Local, 0)
		equal(t, "Saturation", s.Saturation(), snapshot.Saturation)
		between(t, "start of the refusals", group.RefusingSince.Sub(began), 2*time.Second, 4*time.Second)
	})
}

func TestEveryMoveOfACapIsAnEventWithItsCause(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		events, stop := s.Subscribe()
		s.overload("orders")
		time.Sleep(time.Minute)
		snapshot := s.Snapshot()
		stop()

		limit, states := "none", ""
		moves := map[string]uint64{}
		var last headroom.Event
		for event := range events {
			equal(t, "sequence", event.Sequence, last.Sequence+1)
			if last = event; event.Kind == admit.EventOverload {
				states += " " + event.New
				continue
			}
			equal(t, "the cap before", event.Old, limit)
			limit = event.New
			moves[event.Reason]++
			cause, ok := strings.CutPrefix(event.Message, "cap "+event.Old+" -> "+event.New+": ")
			if !ok || cause == "" || len(event.Inputs) == 0 {
				t.Errorf("%+v has no cause", event)
			}
		}
		equal(t, "the last cap", limit, "none")
		equal(t, "states", states, " refusing admitting")
		equal(t, "the snapshot's last event", snapshot.Events[len(snapshot.Events)-1].Sequence, last.Sequence)
		for _, count := range snapshot.LimitChanges {
			equal(t, "moves for "+count.Reason, count.Count, moves[count.Reason])
			delete(moves, count.Reason)
		}
		equal(t, "reasons not counted", len(moves), 0)
	})
}

func TestAChangeOfModeIsOneEvent(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		s.SetMode(headroom.Shadow)
		s.SetMode(headroom.Shadow)
		events := s.Snapshot().Events
		equal(t, "events", len(events), 1)
		equal(t, "message", events[0].Message, "mode enforce -> shadow")
	})
}

func TestASlowSubscriberMissesEventsAndBlocksNobody(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		events, stop := s.Subscribe()
		for range 1000 {
			s.Publish(headroom.Event{})
		}
		for len(events) > 0 {
			<-events
		}
		s.Publish(headroom.Event{})
		equal(t, "sequence after the gap", (<-events).Sequence, 1001)

		kept := s.Snapshot().Events
		between(t, "events kept", len(kept), 1, 256)
		for i, event := range kept {
			equal(t, "sequence", event.Sequence, uint64(1002-len(kept)+i))
		}

		s.Close()
		stop()
		late, _ := s.Subscribe()
		for _, channel := range []<-chan headroom.Event{events, late} {
			_, open := <-channel
			equal(t, "open after Close", open, false)
		}
	})
}

func TestAnObserverSeesEachDecision(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		decisions := make(chan admit.Decision, 1)
		remove := s.Observe(func(_ context.Context, decision admit.Decision) { decisions <- decision })
		first := s.hold(headroom.Request{Route: "a", Priority: headroom.Critical})
		equal(t, "admitted", <-decisions, admit.Decision{Route: "a", Priority: headroom.Critical})

		time.AfterFunc(5*ms, func() { first.Done(nil) })
		s.hold(headroom.Request{})
		equal(t, "admitted after a wait", (<-decisions).Waited.Round(ms), 5*ms)

		s.try(headroom.Request{})
		refused := <-decisions
		equal(t, "refused", describe(refused.Refusal), "overload")

		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(ms, cancel)
		s.Acquire(ctx, headroom.Request{})
		equal(t, "cancelled", (<-decisions).Cancelled, true)

		s.SetMode(headroom.Shadow)
		s.try(headroom.Request{})
		shadowed := <-decisions
		equal(t, "only the last is in shadow", shadowed.Shadow && !refused.Shadow, true)

		remove()
		s.try(headroom.Request{})
		equal(t, "decisions after remove", len(decisions), 0)
	}, headroom.WithMaxLimit(1))
}

type renaming string

func (r renaming) Report(snapshot *headroom.Snapshot) { snapshot.Guard += string(r) }

func TestSourcesReportUntilRemoved(t *testing.T) {
	guard := guardtest.New(t)
	remove := guard.AddSource(renaming("+a"))
	guard.AddSource(renaming("+a"))
	equal(t, "with both", guard.Snapshot().Guard, "default+a+a")
	remove()
	remove()
	equal(t, "with one", guard.Snapshot().Guard, "default+a")
}

func TestNamesInASnapshotAreShortValidAndFew(t *testing.T) {
	inventive := headroom.CheckFunc(func(_ context.Context, admission *headroom.Admission) *headroom.Refusal {
		if admission.Request.Route != "refused" {
			return nil
		}
		return &headroom.Refusal{Reason: admit.Reason(admission.Request.Tenant)}
	})
	simulate(t, func(t *testing.T, s *service) {
		for _, name := range []string{"a\xff", "a\xfe", strings.Repeat("世", 1<<18)} {
			s.try(headroom.Request{Route: name, Tenant: name})
			s.try(headroom.Request{Route: "refused", Tenant: name})
		}
		for i := range 5000 {
			s.try(headroom.Request{Route: "refused", Tenant: strconv.Itoa(i)})
		}
		snapshot := s.Snapshot()
		var tenants, reasons []string
		for _, tenant := range snapshot.Tenants {
			tenants = append(tenants, tenant.Name)
		}
		var refused uint64
		for _, count := range snapshot.Refusals {
			reasons, refused = append(reasons, string(count.Reason)), refused+count.Count
		}
		equal(t, "refusals", refused, 5003)
		for _, names := range [][]string{guardtest.RouteNames(s.Guard), tenants, reasons} {
			between(t, "names", len(names), 2, 200)
			equal(t, "distinct names", len(slices.Compact(slices.Sorted(slices.Values(names)))), len(names))
			for _, name := range names {
				equal(t, "short and valid", len(name) <= 256 && utf8.ValidString(name), true)
			}
		}
	}, headroom.WithChecks(inventive))
}
