package headroom_test

import (
	"math"
	"testing"
	"time"
)

func (f flow) from(tenant string) flow { f.Tenant = tenant; return f }

func TestAFloodingTenantIsRefusedFirst(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		orders := s.overload("orders")
		quiet := orders.at(30)
		surge := s.play(5*time.Second, orders.at(900).from("noisy"), quiet.from("a"), quiet.from("b"))
		atLeast(t, "tenant a on time", surge[1].onTimeShare(100*ms), 0.97)
		atLeast(t, "tenant b on time", surge[2].onTimeShare(100*ms), 0.97)
		atLeast(t, "the flooder's goodput, of the 140 left", surge[0].goodput(100*ms), 115)

		tenants := s.Snapshot().Tenants
		equal(t, "heaviest tenant", tenants[0].Name, "noisy")
		between(t, "its share", tenants[0].Share, 0.9, 0.97)
		between(t, "its refused share", tenants[0].RefusedShare, 0.75, 0.92)
	})
}

func TestATenantAloneUsesTheWholeCapacity(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		atLeast(t, "goodput, of 200", s.play(4*time.Second, s.overload("orders").from("only"))[0].goodput(100*ms), 180)
	})
}

func TestBusyTenantsShareByWeightAndCost(t *testing.T) {
	for name, c := range map[string]struct {
		change func(first *flow)
		ratio  float64
	}{
		"twice the demand":          {func(f *flow) { f.rate *= 2 }, 1},
		"weight 3":                  {func(f *flow) { f.Weight = 3 }, 3},
		"weight 0.5":                {func(f *flow) { f.Weight = 0.5 }, 0.5},
		"cost 4":                    {func(f *flow) { f.Cost = 4 }, 0.25},
		"weight NaN is 1":           {func(f *flow) { f.Weight = float32(math.NaN()) }, 1},
		"negative values are 1 too": {func(f *flow) { f.Weight, f.Cost = -1, -1 }, 1},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, s *service) {
				orders := s.overload("orders").at(400)
				first := orders.from("first")
				c.change(&first)
				surge := s.play(3*time.Second, first, orders.from("second"))
				between(t, "ratio of successes", surge[0].goodput(time.Second)/surge[1].goodput(time.Second), 0.8*c.ratio, 1.25*c.ratio)
			})
		})
	}
}

func TestTenantsShareSlotTimeAndNotRequests(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		database := make(pool, 8)
		short, long := on("short", 500, database.holds(20*ms)).from("a"), on("long", 200, database.holds(60*ms)).from("b")
		s.play(4*time.Second, short.at(80), long.at(30))
		s.play(3*time.Second, short, long)
		surge := s.play(4*time.Second, short, long)
		between(t, "short calls for each long one", surge[0].goodput(time.Second)/surge[1].goodput(time.Second), 2.2, 4)
	})
}
