package sim

import (
	"math"
	"strconv"

	"github.com/headroom/headroom/admit"
)

// Case is a named service.
type Case struct {
	Name    string
	Healthy bool
	Service
}

// Class returns a route of the given name and pool whose times do not change.
func Class(name string, pool int, rate Curve, hold, target float64) Route {
	return Route{Name: name, Pool: pool, Rate: rate, Hold: Flat(hold), Sigma: 0.3, Target: Flat(target)}
}

// Standard returns 8 s of calm and 25 scored seconds of the routes, on pools of the given sizes.
func Standard(slots []float64, routes ...Route) Service {
	service := Service{Routes: routes, Calm: 8, Scored: 25, Timeout: 1}
	for _, size := range slots {
		service.Pools = append(service.Pools, Pool{Flat(size)})
	}
	return service
}

// Cases returns models of the socket scenarios that use no CPU, and of slow calls.
func Cases() []Case {
	surge := func(calm, peak, share float64) Curve { return Steps(calm*share, 0, peak*share) }
	pools := func(slots ...float64) []float64 { return slots }
	vary := func(s Service, change func(*Service)) Service { change(&s); return s }
	cold := func(s *Service) { s.Calm, s.Scored = 0, 33 }
	fleet := func(s *Service) { s.Instances = 12 }

	poolSurge := Standard(pools(8), Class("work", 0, surge(200, 1200, 1), 0.02, 0.1))
	fleetPool := vary(Standard(pools(16), Class("work", 0, surge(400, 2400, 1), 0.02, 0.1)), fleet)
	many := Standard(pools(8))
	for i := range 150 {
		many.Routes = append(many.Routes, Class("work"+strconv.Itoa(i), 0, surge(200, 1200, 1.0/150), 0.02, 0.1))
	}
	critical := Class("critical", 0, surge(200, 1200, 0.1), 0.03, 0.15)
	critical.Priority = admit.Critical
	tenant := func(name string, share float64) Route {
		route := Class("work", 0, surge(200, 2000, share), 0.02, 0.1)
		route.Tenant = name
		return route
	}
	mix := func(name string, rate Curve, hold, target float64) Route {
		route := Class(name, NoPool, rate, hold, target)
		route.Sigma = 0.5
		return route
	}
	slower := func(rate float64) Service {
		route := Class("work", NoPool, Flat(rate), 0, 0.5)
		route.Hold = Steps(0.01, 0, 0.1)
		return Standard(nil, route)
	}
	long := func(load float64) Service {
		// With sigma 0.7 and a mean of 10 s, 99.7% of the calls take from 1 to 60 s.
		route := Class("report", 0, Steps(1, 0, 2*load), 10, 50)
		route.Sigma = 0.7
		return Service{Pools: []Pool{{Flat(20)}}, Routes: []Route{route}, Calm: 300, Scored: 2500, Timeout: 120}
	}
	backlog := func(slots float64) Service {
		end := 100_000 * 0.02 / slots
		return Service{
			Pools:  []Pool{{Steps(slots, end/3, slots/2, 2*end/3, slots)}},
			Routes: []Route{Class("job", 0, Flat(0), 0.02, math.Inf(1))}, Scored: end, Backlog: true,
		}
	}
	return []Case{
		{"pool-surge", false, poolSurge},
		{"pool-cold", false, vary(poolSurge, cold)},
		{"pool-shrink", false, vary(Standard(nil, Class("work", 0, Flat(1000), 0.02, 0.1)), func(s *Service) {
			s.Pools = []Pool{{Steps(32, 0, 4, 15, 32)}}
		})},
		{"many-routes", false, many},
		{"many-routes-cold", false, vary(many, cold)},
		{"shared-pool", false, Standard(pools(12), Class("short", 0, surge(250, 1500, 0.5), 0.01, 0.1),
			Class("medium", 0, surge(250, 1500, 0.3), 0.02, 0.1), Class("long", 0, surge(250, 1500, 0.2), 0.06, 0.3))},
		{"sick-route", false, Standard(pools(4), Class("bystander", NoPool, surge(150, 1000, 0.4), 0.15, 0.75),
			Class("sick", 0, surge(150, 1000, 0.6), 0.02, 0.1))},
		{"two-pools", false, Standard(pools(4, 10), Class("fast", 0, surge(100, 1400, 0.5), 0.01, 0.1),
			Class("slow", 1, surge(100, 1400, 0.5), 0.1, 0.5))},
		{"fleet-pool", false, fleetPool},
		{"fleet-cold", false, vary(fleetPool, cold)},
		{"fleet-of-50", false, vary(fleetPool, func(s *Service) { s.Instances, s.Scored = 50, 100 })},
		{"fleet-skewed", false, vary(fleetPool, func(s *Service) { s.Skew, s.Scored = 60, 100 })},
		{"fleet-restarts", false, vary(fleetPool, func(s *Service) {
			for s.Scored = 100; len(s.Restarts) < s.Instances; {
				s.Restarts = append(s.Restarts, float64(10+5*len(s.Restarts)))
			}
		})},
		{"fleet-ramp", false, vary(fleetPool, func(s *Service) {
			ramp := func(t float64) float64 { return 400 + 2000*min(max(t/50, 0), 1) }
			s.Scored, s.Routes = 100, []Route{Class("work", 0, ramp, 0.02, 0.1)}
		})},
		{"priority", false, Standard(pools(12), critical, Class("normal", 0, surge(200, 1200, 0.9), 0.03, 0.15))},
		{"noisy-tenant", false, Standard(pools(8), tenant("quiet-a", 0.04), tenant("quiet-b", 0.04), tenant("noisy", 0.92))},
		{"slow-pool", false, vary(Standard(pools(4), Class("work", 0, Flat(60), 0, 1)), func(s *Service) {
			s.Routes[0].Hold, s.Scored = Steps(0.01, 0, 0.2), 40
		})},
		{"long-calls", false, long(3)},
		{"backlog-4", false, backlog(4)},
		{"backlog-40", false, backlog(40)},
		{"backlog-400", false, backlog(400)},
		{"wide", true, vary(Standard(nil, Class("work", NoPool, Flat(1500), 0.2, 1)), cold)},
		{"bursts", true, vary(Standard(nil, Class("work", NoPool, Flat(300), 0.02, 0.1)), func(s *Service) { cold(s); s.Burst = 50 })},
		{"mix-shift", true, Standard(nil, mix("fast", Steps(784, 0, 480, 12, 784), 0.002, 0.05), mix("slow", Steps(16, 0, 320, 12, 16), 0.2, 1))},
		{"slow-shift", true, slower(800)},
		{"fleet-slow", true, vary(slower(1200), fleet)},
		{"long-calls-healthy", true, long(0.5)},
	}
}
