package sim

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"sort"

	"github.com/headroom/headroom/adaptive"
	"github.com/headroom/headroom/admit"
)

// Options say how to run a service.
type Options struct {
	Settings adaptive.Settings
	Seed     uint64
	Shadow   bool
	// Slices is the number of parts of the scored time. Curves are read once in each. Default: 100.
	Slices int
	// Detail keeps each slice's latencies and state.
	Detail bool
	// Publish gets the events of every instance.
	Publish func(t float64, instance int, event admit.Event)
}

type run struct {
	Service
	options Options
	timeline
	random *rand.Rand
	epoch  float64
	gates  []*adaptive.Gate
	pools  []pool

	// The curves' values in the current slice.
	width       float64
	slice       int
	cumulative  []float64
	hold, limit []float64
	arrivalsOf  int // the slice whose arrivals are being drawn

	// pending are the attempts in the order of their timeouts.
	pending []*attempt
	spare   []*attempt
	served  float64
	result  Result
}

type pool struct {
	slots, busy int
	queue       []*attempt
}

// Run simulates a service. The same options give the same result.
func Run(service Service, options Options) (Result, error) {
	if err := options.Settings.Validate(); err != nil {
		return Result{}, err
	}
	routes := len(service.Routes)
	r := &run{
		Service: service, options: options, random: rand.New(rand.NewPCG(options.Seed, 1)),
		gates: make([]*adaptive.Gate, max(service.Instances, 1)), pools: make([]pool, len(service.Pools)),
		cumulative: make([]float64, routes), hold: make([]float64, routes), limit: make([]float64, routes),
		width: service.Scored / float64(cmp.Or(options.Slices, 100)), slice: -1,
	}
	r.Calm = math.Round(r.Calm/r.width) * r.width
	r.epoch = 1e6 * r.random.Float64()
	r.result.Routes = make([]Tally, routes)
	for i := range r.gates {
		r.restart(i)
	}
	for i, at := range r.Restarts {
		r.after(r.Calm+at, func() { r.restart(i % len(r.gates)) })
	}
	r.nextSlice()
	if r.Backlog {
		r.startJobs()
	}
	for len(r.events) > 0 {
		r.step()
	}
	r.result.Score = r.score()
	return r.result, nil
}

func (r *run) restart(instance int) {
	config := adaptive.Config{Settings: r.options.Settings, Clock: clock{&r.timeline, r.epoch + r.Skew*(2*r.random.Float64()-1)}}
	if publish := r.options.Publish; publish != nil {
		config.Publish = func(event admit.Event) { publish(r.now-r.Calm, instance, event) }
	}
	r.gates[instance], _ = adaptive.New(config) // Run has validated the settings
	r.gates[instance].SetShadow(r.options.Shadow)
}

func (r *run) nextSlice() {
	if r.options.Detail && r.slice >= 0 {
		r.gates[0].Report(&r.result.Slices[r.slice].State)
	}
	start := float64(r.slice+1)*r.width - r.Calm
	if start > r.Scored-r.width/2 {
		r.arrivalsOf = -1
		return
	}
	r.slice++
	r.result.Slices = append(r.result.Slices, Slice{Start: start, demand: make([]float64, len(r.Pools)+1)})
	middle, rate := start+r.width/2, 0.0
	for i, route := range r.Routes {
		rate += route.Rate(middle)
		r.cumulative[i], r.hold[i], r.limit[i] = rate, route.Hold(middle), route.Target(middle)
	}
	for i := range r.pools {
		r.pools[i].slots = int(r.Pools[i].Slots(middle))
		r.fill(&r.pools[i])
	}
	r.after(r.width, r.nextSlice)
	r.arrivalsOf = r.slice
	if !r.Backlog && rate > 0 {
		r.drawArrivals(r.slice, rate)
	}
}

func (r *run) drawArrivals(slice int, rate float64) {
	burst := max(r.Burst, 1)
	var arrive func()
	wait := func() { r.after(r.random.ExpFloat64()*float64(burst)/rate, arrive) }
	arrive = func() {
		if r.arrivalsOf != slice {
			return
		}
		for range burst {
			r.offer(sort.SearchFloat64s(r.cumulative, r.random.Float64()*rate), 0, adaptive.Refusable)
		}
		wait()
	}
	wait()
}

// startJobs is a worker loop: it starts jobs until one has to wait.
func (r *run) startJobs() {
	for r.arrivalsOf >= 0 {
		if queued := r.offer(0, 0, adaptive.Worker); queued {
			return
		}
	}
}

// offer makes one attempt and reports whether it has to wait in the gate.
func (r *run) offer(index, tries int, manner adaptive.Manner) bool {
	route, a := &r.Routes[index], r.newAttempt()
	a.route, a.tries, a.slice, a.due, a.stage = index, tries, r.slice, r.now, atGate
	a.mean, a.target, a.job = r.hold[index], r.limit[index], manner == adaptive.Worker
	a.gate = r.gates[r.random.IntN(len(r.gates))]
	r.count(a, func(t *Tally) { t.Offered++ })
	if tries == 0 {
		demand := r.result.Slices[r.slice].demand
		demand[(route.Pool+len(demand))%len(demand)] += a.mean
	}
	if !a.job {
		a.references++
		if r.pending = append(r.pending, a); len(r.pending) == 1 {
			r.after(r.Timeout, r.expire)
		}
	}
	request := admit.Request{Route: route.Name, Tenant: route.Tenant, Priority: route.Priority}
	queued, err := a.gate.Offer(context.Background(), &a.slot, &request, manner, a.onDecided)
	if !queued {
		r.decided(a, err)
	}
	return queued
}
