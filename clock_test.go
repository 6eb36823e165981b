package headroom_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/adaptive"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/bbr"
)

// steppingClock is a clock whose time of day can be set.
type steppingClock struct {
	start  time.Time
	offset atomic.Int64
}

func (c *steppingClock) Now() time.Duration { return time.Since(c.start) }
func (c *steppingClock) Wall() time.Time    { return time.Now().Add(time.Duration(c.offset.Load())) }

func (c *steppingClock) After(delay time.Duration, wake func()) func() bool {
	return time.AfterFunc(delay, wake).Stop
}

// A guard takes no clock, so this drives its gate directly.
func TestStepsOfTheWallClockDoNotUpsetACap(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		clock := &steppingClock{start: time.Now()}
		var events atomic.Int64
		gate, _ := adaptive.New(adaptive.Config{
			Settings: adaptive.Settings{Algorithm: bbr.New}, Clock: clock, Publish: func(admit.Event) { events.Add(1) },
		})
		s.do = func(ctx context.Context, request headroom.Request, work func(context.Context) error) error {
			var slot adaptive.Slot
			// A real deadline has a monotonic reading, which one on virtual time lacks.
			err := gate.Enter(context.WithoutCancel(ctx), &slot, &request, adaptive.Refusable)
			if err == nil {
				err = work(ctx)
				gate.Leave(&slot, admit.Classify(err))
			}
			return err
		}
		orders := s.overload("orders")
		for _, step := range []time.Duration{-8 * time.Hour, 24 * time.Hour} {
			clock.offset.Add(int64(step))
			events.Store(0)
			atLeast(t, "goodput, of 200", s.play(4*time.Second, orders)[0].goodput(100*ms), 180)
			atMost(t, "events", events.Load(), 60)
			var snapshot admit.Snapshot
			gate.Report(&snapshot)
			between(t, "latency", snapshot.Routes[0].Latency, 15*ms, 60*ms)
		}
	})
}
