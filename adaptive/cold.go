package adaptive

import (
	"math"
	"math/bits"
)

// firstRequests are the first that a gate admitted. If it starts under overload,
// every baseline is learnt with a queue in it. What gives that away is that each
// generation of requests, twice as large as the last, takes longer.
type firstRequests struct {
	count       int
	earliest    [16]firstRequest
	generations [12]generation
}

type firstRequest struct {
	route   *route
	latency float64
}

// generation sums the logarithms of its successes' latencies.
type generation struct{ n, sum, squares float64 }

func (g generation) mean() float64 { return g.sum / g.n }

func (g generation) plus(other generation) generation {
	return generation{g.n + other.n, g.sum + other.sum, g.squares + other.squares}
}

// isSlowerThan reports whether g took longer by the factor, and by more than chance.
func (g generation) isSlowerThan(other generation, factor, errors float64) bool {
	deviations := g.squares - g.sum*g.mean() + other.squares - other.sum*other.mean()
	variance := (deviations + 2*priorSpread) / (g.n + other.n)
	return g.mean()-other.mean() > math.Log(factor)+errors*math.Sqrt(variance*(1/g.n+1/other.n))
}

func generationOf(rank int) int { return bits.Len(uint(rank-1) / 2) }

// add returns a request's rank, from 1, or 0 if it is not among the first.
func (f *firstRequests) add(r *route) int {
	if generationOf(f.count+1) == len(f.generations) {
		return 0
	}
	if f.count++; f.count <= len(f.earliest) {
		f.earliest[f.count-1].route = r
	}
	return f.count
}

// succeed reports whether latency has now risen over three generations.
func (f *firstRequests) succeed(rank int, latency float64) (rising bool) {
	if rank <= len(f.earliest) {
		f.earliest[rank-1].latency = latency
	}
	index, value := generationOf(rank), math.Log(latency+jitter)
	f.generations[index] = f.generations[index].plus(generation{1, value, value * value})
	if index < 2 {
		return false
	}
	var oldest generation
	for _, g := range f.generations[:index-1] {
		oldest = oldest.plus(g)
	}
	middle, newest := f.generations[index-1], f.generations[index]
	return newest.n >= 3 && newest.isSlowerThan(oldest, 1.5, 2) && newest.isSlowerThan(middle, 1.2, 0.5) && middle.isSlowerThan(oldest, 1.1, 0)
}

func (f *firstRequests) forgetTrend() { clear(f.generations[:]) }

// weighFirst caps every route that has not shown itself prompt, if the first requests piled up ever slower.
func (g *Gate) weighFirst(s *Slot, latency float64) {
	f := &g.firstRequests
	if !f.succeed(s.rank, latency) || s.route.group.adaptive() || g.rest.held < 4 || 8*g.rest.held < f.count {
		return
	}
	var presumed []*route
	for _, r := range g.routes.all {
		prompt := r.weight >= firstLesson && r.recent < 1.2*r.mean && r.suspicion.promptStart > s.start
		if r != s.route && !r.group.adaptive() && !prompt {
			presumed = append(presumed, r)
		}
	}
	f.forgetTrend()
	g.trip([]*route{s.route}, presumed)
}

// latencyIn returns the mean latency of the first three on a group's routes, or 0.
func (f *firstRequests) latencyIn(grp *group) float64 {
	var n, sum float64
	for _, e := range f.earliest[:min(f.count, len(f.earliest))] {
		if e.route.group == grp && e.latency > 0 && n < 3 {
			n, sum = n+1, sum+e.latency
		}
	}
	return sum / max(n, 1)
}

// isCold reports whether a good part of all that the group's routes were ever asked is still in flight.
func (grp *group) isCold() bool {
	var arrived uint64
	for _, r := range grp.members {
		arrived += r.arrived.Load()
	}
	return arrived < 9*uint64(grp.held) && grp.gate.now-grp.gate.born < 30*(grp.baseline+grp.excess)
}
