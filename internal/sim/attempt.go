package sim

import (
	"math"

	"github.com/headroom/headroom/adaptive"
	"github.com/headroom/headroom/admit"
)

// attempt is one try of one request.
type attempt struct {
	slot                adaptive.Slot
	gate                *adaptive.Gate
	route, tries, slice int
	due, mean, target   float64
	stage               stage
	job                 bool
	// references counts the lists and events that point to it. At 0 it is reused.
	references int
	onDecided  func(error)
	onFinished func()
}

type stage uint8

const (
	atGate stage = iota
	inQueue
	working
	over
)

func (r *run) newAttempt() *attempt {
	if last := len(r.spare) - 1; last >= 0 {
		a := r.spare[last]
		r.spare = r.spare[:last]
		a.slot.Reset()
		return a
	}
	a := &attempt{}
	a.onDecided = func(err error) {
		r.decided(a, err)
		if a.job {
			r.after(0, r.startJobs)
		}
	}
	a.onFinished = func() { r.finished(a) }
	return a
}

func (r *run) release(a *attempt) {
	if a.references--; a.references == 0 {
		r.spare = append(r.spare, a)
	}
}

func (r *run) count(a *attempt, add func(*Tally)) {
	slice := &r.result.Slices[a.slice]
	add(&slice.Tally)
	if slice.Start > -r.width/2 {
		add(&r.result.Tally)
		add(&r.result.Routes[a.route])
	}
}

func (r *run) decided(a *attempt, err error) {
	if err != nil {
		a.stage = over
		r.count(a, func(t *Tally) { t.Refused++ })
		if route, tries := a.route, a.tries; tries < r.Retries {
			r.after(a.target*r.random.Float64(), func() { r.offer(route, tries+1, adaptive.Refusable) })
		}
		return
	}
	if a.slot.Shadowed() != nil {
		r.count(a, func(t *Tally) { t.Shadowed++ })
	}
	index := r.Routes[a.route].Pool
	if index == NoPool {
		r.work(a)
		return
	}
	a.stage = inQueue
	a.references++
	r.pools[index].queue = append(r.pools[index].queue, a)
	r.fill(&r.pools[index])
}

func (r *run) fill(p *pool) {
	for len(p.queue) > 0 && (p.busy < p.slots || p.queue[0].stage == over) {
		a := p.queue[0]
		p.queue = p.queue[1:]
		if a.stage == inQueue {
			p.busy++
			r.work(a)
		}
		r.release(a)
	}
}

func (r *run) work(a *attempt) {
	sigma := r.Routes[a.route].Sigma
	a.stage = working
	a.references++
	r.after(r.hold[a.route]*math.Exp(sigma*r.random.NormFloat64()-sigma*sigma/2), a.onFinished)
}

func (r *run) finished(a *attempt) {
	if a.stage == working {
		latency, slice := r.now-a.due, &r.result.Slices[a.slice]
		if latency > a.target {
			r.count(a, func(t *Tally) { t.Late++ })
		} else if r.count(a, func(t *Tally) { t.OnTime++ }); slice.Start > -r.width/2 {
			r.served += a.mean
		}
		if r.options.Detail {
			slice.Latencies = append(slice.Latencies, latency)
		}
		r.end(a, admit.OutcomeSuccess)
	}
	r.release(a)
}

func (r *run) end(a *attempt, outcome admit.Outcome) {
	index, held := r.Routes[a.route].Pool, a.stage == working
	a.stage = over
	if index != NoPool && held {
		r.pools[index].busy--
		r.fill(&r.pools[index])
	}
	a.gate.Leave(&a.slot, outcome)
}

// expire hangs up on the attempts that have timed out, and forgets those that ended.
func (r *run) expire() {
	for len(r.pending) > 0 {
		a := r.pending[0]
		if left := a.due + r.Timeout - r.now; a.stage != over && left > 1e-9 {
			r.after(left, r.expire)
			return
		}
		if a.stage == atGate && a.gate.Withdraw(&a.slot) {
			a.stage = over
			r.count(a, func(t *Tally) { t.TimedOut++ })
		} else if a.stage != over {
			r.count(a, func(t *Tally) { t.TimedOut++ })
			r.end(a, admit.OutcomeAbandoned)
		}
		r.pending = r.pending[1:]
		r.release(a)
	}
}
