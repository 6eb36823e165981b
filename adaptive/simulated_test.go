package adaptive_test

import (
	"flag"
	"slices"
	"testing"

	"github.com/headroom/headroom/adaptive"
	"github.com/headroom/headroom/bbr"
	"github.com/headroom/headroom/gradient"
	"github.com/headroom/headroom/internal/sim"
)

var fullRate = flag.Bool("full-rate", false, "run the half-hour overload at 6,000 requests a second, not at 150")

func run(t *testing.T, service sim.Service, options sim.Options) sim.Result {
	t.Helper()
	if options.Settings.Algorithm == nil {
		options.Settings.Algorithm = bbr.New
	}
	options.Seed = max(options.Seed, 1)
	result, err := sim.Run(service, options)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func named(t *testing.T, name string) sim.Service {
	t.Helper()
	for _, c := range sim.Cases() {
		if c.Name == name {
			return c.Service
		}
	}
	t.Fatalf("the simulator has no case %q", name)
	return sim.Service{}
}

func between(t *testing.T, what string, got, least, most float64) {
	t.Helper()
	if got >= least && got <= most {
		t.Logf("ok: %s is %.4g, of %v to %v", what, got, least, most)
	} else {
		t.Errorf("%s: got %.4g, want %v to %v", what, got, least, most)
	}
}

// The score passes 1 by chance when the work drawn is shorter than its mean.
const topScore = 1.05

func TestScores(t *testing.T) {
	for name, goal := range map[string]float64{
		"pool-surge": 0.95, "pool-cold": 0.95, "pool-shrink": 0.95, "many-routes": 0.95, "two-pools": 0.9,
		"fleet-pool": 0.9, "long-calls": 0.85, "slow-shift": 0.98, "fleet-slow": 0.98,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			between(t, "score", run(t, named(t, name), sim.Options{}).Score, goal, topScore)
		})
	}
}

func TestTheBacklogOfAHangIsNotTakenForLongPolls(t *testing.T) {
	fleet := sim.Service{
		Pools: []sim.Pool{{Slots: sim.Steps(8, 0, 0, 10, 2)}}, Routes: []sim.Route{sim.Class("work", 0, sim.Flat(200), 0.02, 0.3)},
		Instances: 8, Calm: 30, Scored: 100, Timeout: 60,
	}
	between(t, "score", run(t, fleet, sim.Options{}).Score, 0.5, topScore)
}

func TestAFleetThatCannotProbeTogetherKeepsToItsShares(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		between(t, "score", run(t, named(t, "fleet-skewed"), sim.Options{Seed: seed + 1}).Score, 0.5, topScore)
	}
}

func TestHealthyServicesAreNotRefusedOrCountedInShadow(t *testing.T) {
	for _, name := range []string{"bursts", "mix-shift", "long-calls-healthy"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			between(t, "refused share", run(t, named(t, name), sim.Options{}).RefusedShare(), 0, 0.001)
			shadow := run(t, named(t, name), sim.Options{Shadow: true})
			between(t, "share counted in shadow", float64(shadow.Shadowed)/float64(shadow.Offered), 0, 0.001)
		})
	}
}

// expectFirstRouteOnTime is for a case that lists first the requests that must pass.
func expectFirstRouteOnTime(t *testing.T, name string, goal float64) {
	t.Parallel()
	result := run(t, named(t, name), sim.Options{})
	between(t, "score", result.Score, 0.95, topScore)
	between(t, "share on time", result.Routes[0].OnTimeShare(), goal, 1)
}

func TestBystandersAreOnTime(t *testing.T) { expectFirstRouteOnTime(t, "sick-route", 0.999) }

func TestCriticalRequestsAreOnTime(t *testing.T) { expectFirstRouteOnTime(t, "priority", 0.99) }

func TestQuietTenantsAreOnTime(t *testing.T) { expectFirstRouteOnTime(t, "noisy-tenant", 0.99) }

func TestNoRouteOfASharedPoolStarves(t *testing.T) {
	t.Parallel()
	result := run(t, named(t, "shared-pool"), sim.Options{})
	for _, route := range result.Routes {
		between(t, "share on time over that of all", route.OnTimeShare()/result.OnTimeShare(), 0.6, 2)
	}
}

func TestTheOtherLawsHoldASurge(t *testing.T) {
	for name, law := range map[string]func() adaptive.Algorithm{"Gradient2": gradient.NewGradient2, "Vegas": gradient.NewVegas, "a user's": func() adaptive.Algorithm { return aimd{} }} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			between(t, "score", run(t, named(t, "pool-surge"), sim.Options{Settings: adaptive.Settings{Algorithm: law}}).Score, 0.8, topScore)
		})
	}
}

func TestWorkersFollowAPoolThatHalvesAndDoubles(t *testing.T) {
	t.Parallel()
	service := named(t, "backlog-40")
	result := run(t, service, sim.Options{Detail: true})
	between(t, "score", result.Score, 0.9, topScore)
	between(t, "refused share", result.RefusedShare(), 0, 0)
	var parallelism float64
	for _, slice := range result.Slices {
		parallelism += float64(slice.State.InFlight) / service.Pools[0].Slots(slice.Start) / float64(len(result.Slices))
	}
	between(t, "mean parallelism over the ideal", parallelism, 0.9, 2)
}

func TestAQueueDoesNotBecomeTheBaselineInHalfAnHour(t *testing.T) {
	t.Parallel()
	hold := 0.4
	if *fullRate {
		hold = 0.01
	}
	const slots, slicesAMinute = 20, 20
	service := sim.Standard([]float64{slots}, sim.Class("work", 0, sim.Steps(0.5*slots/hold, 0, 3*slots/hold), hold, 5*hold))
	service.Calm, service.Scored, service.Timeout = 60, 1800, 100*hold
	result := run(t, service, sim.Options{Slices: 30 * slicesAMinute, Detail: true})
	minute := func(n int) (limit, p99 float64) {
		var limits, latencies []float64
		for _, slice := range result.Slices[n*slicesAMinute:][:slicesAMinute] { // the calm is minute 0
			limits, latencies = append(limits, slice.State.Groups[0].Limit), append(latencies, slice.Latencies...)
		}
		slices.Sort(limits)
		slices.Sort(latencies)
		return limits[len(limits)/2], latencies[len(latencies)*99/100]
	}
	earlyLimit, earlyP99 := minute(2)
	lateLimit, lateP99 := minute(30)
	between(t, "cap in minute 30 over minute 2", lateLimit/earlyLimit, 0.75, 1.25)
	between(t, "p99 in minute 30 over minute 2", lateP99/earlyP99, 0.75, 1.25)
	between(t, "score", result.Score, 0.95, topScore)
}

func TestTenQuietMinutesAreNoEvidenceOfCapacity(t *testing.T) {
	t.Parallel()
	service := sim.Standard([]float64{8}, sim.Class("work", 0, sim.Steps(40, 0, 480), 0.05, 0.25))
	atTheStart := run(t, service, sim.Options{}).Score
	service.Calm = 600
	between(t, "score", run(t, service, sim.Options{}).Score, max(atTheStart-0.03, 0.9), topScore)
}
