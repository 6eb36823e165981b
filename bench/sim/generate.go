package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"

	"github.com/headroom/headroom/internal/sim"
)

// trial is a service with what it is meant to show.
type trial struct {
	sim.Service
	name, kind, shape string
	healthy           bool
	requests          float64
}

// The bounds of a random service.
const (
	minRate, maxRate = 10, 50_000
	maxRequests      = 2_500_000
	completionsEach  = 5_000 // for each bottleneck and instance
	latenciesEach    = 250   // so that a run of slow calls is not all onset
	healthyLoad      = 0.7
)

type dice struct{ *rand.Rand }

func (d dice) between(low, high float64) float64    { return low + (high-low)*d.Float64() }
func (d dice) logBetween(low, high float64) float64 { return low * math.Pow(high/low, d.Float64()) }
func (d dice) chance(p float64) bool                { return d.Float64() < p }
func pick[T any](d dice, choices ...T) T            { return choices[d.IntN(len(choices))] }

// generate draws the service of one seed. Three seeds in ten are healthy.
func generate(seed uint64) trial {
	d := dice{rand.New(rand.NewPCG(seed, 0))}
	healthy := d.chance(0.3)
	kind := pick(d, "surge", "surge", "cold", "ramp", "wave", "shrink", "retries", "restarts", "hang", "slower", "decay")
	if healthy {
		kind = pick(d, "steady", "rise", "slow-step", "slow-drift", "faster", "mix", "bursts")
	}
	instances, pools := 1, pick(d, 1, 1, 1, 2, 3)
	if d.chance(0.3) {
		instances, pools = int(d.logBetween(2, 51)), 1
	}
	for {
		if t, ok := d.draw(kind, healthy, instances, pools); ok {
			t.name = strconv.FormatUint(seed, 10)
			return t
		}
	}
}

// bottleneck is one pool, or with no slots the routes that need none, and its load over time.
type bottleneck struct {
	slots, hold float64
	// load is demand over the pool's first capacity; size and slowness scale its slots and hold times.
	load, size, slowness sim.Curve
}

func (d dice) draw(kind string, healthy bool, instances, pools int) (trial, bool) {
	t := trial{kind: kind, healthy: healthy}
	t.Instances, t.Scored = instances, 25
	bottlenecks := make([]bottleneck, pools)
	for i := range bottlenecks {
		b := bottleneck{slots: math.Floor(d.logBetween(1, 1001)), hold: d.logBetween(0.001, 2)}
		t.Scored = max(t.Scored, completionsEach*float64(instances)*b.hold/b.slots, latenciesEach*b.hold)
		t.shape += fmt.Sprintf("%.0fx%.3gms ", b.slots, 1000*b.hold)
		bottlenecks[i] = b
	}
	if healthy {
		t.Scored *= 2 // at well under capacity, as many completions take longer
	}
	t.Calm = t.Scored / 3
	for i := range bottlenecks {
		d.vary(&t, &bottlenecks[i])
		b := bottlenecks[i]
		t.Pools = append(t.Pools, sim.Pool{Slots: func(at float64) float64 { return math.Ceil(b.slots * b.size(at)) }})
	}
	routes := max(int(d.logBetween(1, 501)), pools)
	sigma := pick(d, 0.3, 0.3, 0.3, 0.6, 0.6, 1)
	groups := pools
	if routes > pools && d.chance(0.25) {
		// Bystanders follow the first pool's load and wait about as long, give or take a factor of 5.
		b := bottlenecks[0]
		b.hold = min(max(b.hold*d.logBetween(0.2, 5), 0.001), 2)
		b.slots *= b.hold / bottlenecks[0].hold * d.logBetween(0.2, 1)
		bottlenecks = append(bottlenecks, b)
		groups++
		t.shape += fmt.Sprintf("+free %.3gms ", 1000*b.hold)
	}
	for i, b := range bottlenecks {
		pool := i
		if i == pools {
			pool = sim.NoPool
		}
		d.addRoutes(&t, b, pool, (routes+groups-1-i)/groups, sigma)
	}
	t.shape += fmt.Sprintf("routes=%d sigma=%v instances=%d", routes, sigma, instances)
	if instances > 1 {
		t.Skew = pick(d, 0.001, 0.001, 0.01, 0.05)
	}
	return t, t.measure()
}

// vary gives a bottleneck the changes that the trial's kind calls for.
func (d dice) vary(t *trial, b *bottleneck) {
	end := t.Scored
	calm, peak := d.between(0.2, healthyLoad), d.logBetween(1.5, 5)
	b.load, b.size, b.slowness = sim.Steps(calm, 0, peak), sim.Flat(1), sim.Flat(1)
	if t.healthy {
		b.load = sim.Flat(calm)
	}
	slowdown := d.logBetween(1.5, 10)
	roomFor := func(slowness sim.Curve) {
		// The work gets slower and the pool is big enough for it throughout.
		b.slowness, b.size = slowness, sim.Flat(slowdown)
	}
	switch t.kind {
	case "cold":
		t.Calm = 0
	case "ramp":
		b.load = func(at float64) float64 { return calm + (peak-calm)*min(max(2*at/end, 0), 1) }
	case "wave":
		b.load = func(at float64) float64 { return calm + (peak-calm)*(1-math.Cos(6*math.Pi*max(at, 0)/end))/2 }
	case "shrink":
		b.load, b.size = sim.Flat(peak), sim.Steps(peak/calm, 0, 1, 0.6*end, peak/calm)
	case "retries":
		t.Retries = 2
	case "restarts":
		t.Restarts = make([]float64, t.Instances)
		for i := range t.Restarts {
			t.Restarts[i] = end * (0.2 + 0.6*(float64(i)+0.5)/float64(t.Instances))
		}
	case "hang":
		b.load, b.size = pick(d, b.load, sim.Flat(calm)), sim.Steps(1, 0.3*end, 0, 0.45*end, 1)
	case "slower":
		b.slowness = sim.Steps(1, 0.4*end, d.logBetween(1.2, 3))
	case "decay":
		// Demand stays as it is, and the work gets slower until the pool is overloaded.
		b.load, b.slowness = sim.Flat(calm), func(at float64) float64 { return math.Pow(peak/calm, min(max(2*at/end, 0), 1)) }
	case "rise":
		b.load = sim.Steps(calm/4, 0, healthyLoad)
	case "slow-step":
		roomFor(sim.Steps(1, 0, slowdown))
	case "slow-drift":
		roomFor(func(at float64) float64 { return math.Pow(slowdown, min(max(2*at/end, 0), 1)) })
	case "faster":
		roomFor(sim.Steps(slowdown, 0, 1))
	case "bursts":
		t.Burst = int(max(2, min(b.slots/4, 50)))
	}
}

func (d dice) addRoutes(t *trial, b bottleneck, pool, count int, sigma float64) {
	skewed, mixed := d.chance(0.6), d.chance(0.6)
	shares, holds := make([]float64, count), make([]float64, count)
	var total, slotTime float64
	for i := range shares {
		shares[i], holds[i] = 1, 1
		if skewed {
			shares[i] = 1 / float64(i+1)
		}
		if mixed {
			holds[i] = d.logBetween(0.4, 2.5)
		}
		total += shares[i]
		slotTime += shares[i] * holds[i]
	}
	for i := range shares {
		rate, hold := shares[i]/total*b.slots/b.hold, holds[i]*total/slotTime*b.hold
		// In a change of mix, some routes fall quiet and others wake up.
		mix := sim.Flat(1)
		if t.kind == "mix" {
			mix = pick(d, sim.Steps(1, 0, 0.05), sim.Steps(0.05, 0, 1))
		}
		t.Routes = append(t.Routes, sim.Route{
			Name: fmt.Sprintf("p%d/r%d", pool, i), Pool: pool, Sigma: sigma,
			Rate:   func(at float64) float64 { return rate * b.load(at) * mix(at) },
			Hold:   func(at float64) float64 { return hold * b.slowness(at) },
			Target: func(at float64) float64 { return max(5*max(hold, b.hold)*b.slowness(at), 0.05) },
		})
	}
}

// measure sets the timeout and reports whether the service is within the bounds.
func (t *trial) measure() bool {
	const samples = 40
	var peak float64
	t.Timeout = 1
	for i := range samples {
		at, rate := (t.Calm+t.Scored)*(float64(i)+0.5)/samples-t.Calm, 0.0
		for _, route := range t.Routes {
			rate += route.Rate(at)
			t.Timeout = max(t.Timeout, 2*route.Target(at))
		}
		peak = max(peak, rate)
		t.requests += rate * (t.Calm + t.Scored) / samples * float64(1+t.Retries)
	}
	return peak >= minRate && peak <= maxRate && t.requests <= maxRequests
}
