package scenario

import (
	"slices"
	"time"

	"github.com/headroom/headroom/internal/load"
)

// Ratio is a part of a whole. A whole of 0 means that the figure does not apply.
type Ratio struct{ Part, Whole float64 }

// Value returns the part over the whole.
func (r Ratio) Value() float64 { return r.Part / r.Whole }

// Count adds one to the whole, and to the part if hit.
func (r *Ratio) Count(hit bool) {
	r.Whole++
	if hit {
		r.Part++
	}
}

// Figures is how a run went during its scored time.
type Figures struct {
	// Score is the work done on time over the most that the server could do.
	Score   Ratio
	Refused Ratio
	// RefusedInCalm is the one figure from before the scored time.
	RefusedInCalm Ratio
	// Failed counts broken connections and unsent requests, which no scenario should have.
	Failed Ratio
	// P50 and P99 are over the requests that were not refused.
	P50, P99 time.Duration
	// Starved counts the routes that share a pool and are admitted under half as often as its other routes.
	Starved Ratio
	// These are on time. CriticalLater leaves out the first second.
	Bystanders, Critical, CriticalLater, Quiet Ratio
	// LagP99 and LagMax are how far the generator fell behind its schedule.
	LagP99, LagMax time.Duration
}

// Judge scores a run. A request belongs to the moment at which it was due.
func (s Scenario) Judge(results []load.Result, cpuCapacity float64) Figures {
	from := s.Calm()
	f := Figures{Score: s.score(results, cpuCapacity), Starved: s.starved(results)}
	var latencies, lags []time.Duration
	for _, result := range results {
		if result.Due < from {
			f.RefusedInCalm.Count(result.Outcome == load.Refused)
			continue
		}
		phase := s.PhaseAt(result.Due)
		class := &phase.Classes[result.Kind]
		onTime := result.OnTime(class.Target)
		f.Refused.Count(result.Outcome == load.Refused)
		f.Failed.Count(result.Outcome == load.Failed || result.Outcome == load.Unsent)
		lags = append(lags, result.Lag)
		if result.Outcome != load.Refused {
			latencies = append(latencies, result.Latency)
		}
		if class.Hold == 0 && len(phase.Slots) > 0 {
			f.Bystanders.Count(onTime)
		}
		if class.Critical {
			f.Critical.Count(onTime)
		}
		if class.Critical && result.Due >= from+time.Second {
			f.CriticalLater.Count(onTime)
		}
		if class.Quiet {
			f.Quiet.Count(onTime)
		}
	}
	slices.Sort(latencies)
	slices.Sort(lags)
	f.P50, f.P99 = load.Quantile(latencies, 0.5), load.Quantile(latencies, 0.99)
	f.LagP99, f.LagMax = load.Quantile(lags, 0.99), load.Quantile(lags, 1)
	return f
}

// score takes each bottleneck's capacity or its demand, whichever is less, second by second.
func (s Scenario) score(results []load.Result, cpuCapacity float64) (score Ratio) {
	var from time.Duration
	for _, phase := range s.Phases {
		if !phase.Calm {
			part := phase.score(results, from, cpuCapacity)
			score.Part += part.Part
			score.Whole += part.Whole
		}
		from += phase.Length
	}
	return score
}

func (p *Phase) score(results []load.Result, from time.Duration, cpuCapacity float64) (score Ratio) {
	// The CPU is one more bottleneck, after the pools.
	cpu := len(p.Slots)
	meanHolds, capacities := make([]float64, cpu), make([]float64, cpu+1)
	for pool, slots := range p.Slots {
		meanHolds[pool] = p.meanHold(pool)
		capacities[pool] = float64(slots) / meanHolds[pool]
	}
	capacities[cpu] = cpuCapacity
	type cell struct {
		second     time.Duration
		bottleneck int
	}
	demand := map[cell]float64{}
	for _, result := range results {
		if result.Due < from || result.Due >= from+p.Length {
			continue
		}
		class, second, weight := &p.Classes[result.Kind], (result.Due - from).Truncate(time.Second), 1.0
		switch {
		case class.Hold > 0:
			// Weighing by slot time means that favouring short requests gains nothing.
			weight = class.Hold.Seconds() / meanHolds[class.Pool]
			demand[cell{second, class.Pool}] += weight
		case class.CPU > 0:
			demand[cell{second, cpu}]++
		default:
			score.Whole++
		}
		if result.OnTime(class.Target) {
			score.Part += weight
		}
	}
	for at, asked := range demand {
		score.Whole += min(asked, capacities[at.bottleneck]*min(time.Second, p.Length-at.second).Seconds())
	}
	return score
}

// meanHold is the mean slot time, in seconds, of the requests offered to a pool.
func (p *Phase) meanHold(pool int) float64 {
	var hold Ratio
	for _, class := range p.Classes {
		if class.Hold > 0 && class.Pool == pool {
			hold.Part += class.Share * class.Hold.Seconds()
			hold.Whole += class.Share
		}
	}
	return hold.Value()
}

func (s Scenario) starved(results []load.Result) (starved Ratio) {
	type route struct {
		name string
		pool int
	}
	admitted, pools := map[route]Ratio{}, make([]Ratio, len(s.Phases[0].Slots))
	for _, result := range results {
		// Critical requests are meant to crowd others out, so they are no yardstick.
		if class := &s.Phases[0].Classes[result.Kind]; class.Hold > 0 && !class.Critical && result.Due >= s.Calm() {
			key := route{class.Route, class.Pool}
			own := admitted[key]
			own.Count(result.Outcome != load.Refused)
			admitted[key] = own
			pools[class.Pool].Count(result.Outcome != load.Refused)
		}
	}
	for key, own := range admitted {
		if others := (Ratio{pools[key.pool].Part - own.Part, pools[key.pool].Whole - own.Whole}); others.Whole > 0 {
			starved.Count(own.Value() < others.Value()/2)
		}
	}
	return starved
}
