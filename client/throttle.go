package client

import (
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/headroom/headroom/admit"
)

const (
	// overshoot is how many calls are sent for each that is accepted. The excess
	// is how a client learns that there is room again.
	overshoot = 2
	// slack is the refusals that are overlooked, so that chance throttles nothing.
	slack = 8
	// memory is the time in which a call's weight falls to 1/e.
	memory = 700 * time.Millisecond
	// forgetAfter is how long a flow is tracked after it last met a refusal.
	forgetAfter   = 10 * memory
	maxFlows      = 1024
	maxFlowLength = 512
)

// throttle holds calls back while a dependency refuses most of them, since even
// a refusal costs it something. A call is sent with probability
//
//	(overshoot x accepted + slack) / (accepted + refused)
//
// where refused includes those held back here. Callers who want 1,000/s of a
// server that accepts 100/s thus send it about 200/s. Calls count when they end,
// so a burst in flight is no evidence.
type throttle struct {
	// active says that there are flows. A healthy dependency has none.
	active atomic.Bool

	mu    sync.Mutex
	flows map[flowKey]*flow
	swept time.Time
}

// flowKey keeps one route's, tenant's or priority's refusals from holding back another's calls.
type flowKey struct {
	instance, route, tenant string
	priority                admit.Priority
}

type flow struct {
	accepted, refused    float64
	updated, lastRefusal time.Time
}

func keyOf(call *Call) flowKey {
	cut := func(text string) string { return text[:min(len(text), maxFlowLength)] }
	return flowKey{cut(call.Instance), cut(call.Request.Route), cut(call.Request.Tenant), call.Request.Priority}
}

func (f *flow) age(now time.Time) {
	weight := math.Exp(-float64(now.Sub(f.updated)) / float64(memory))
	f.accepted, f.refused, f.updated = f.accepted*weight, f.refused*weight, now
}

// heldShare is the share of the flow's calls that is not sent.
func (f *flow) heldShare(unfinished int64) float64 {
	return max(0, 1-max(overshoot*f.accepted+slack, excused(unfinished))/(f.accepted+f.refused))
}

// excused is the refusals that prove nothing beside so many calls in flight, since refusals come sooner than successes.
func excused(unfinished int64) float64 { return float64(unfinished) / 8 }

func (t *throttle) holdsBack(call *Call, unfinished int64) bool {
	if !t.active.Load() {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	f := t.findLocked(keyOf(call), time.Now())
	if f == nil || rand.Float64() >= f.heldShare(unfinished) {
		return false
	}
	f.refused++
	return true
}

func (t *throttle) countAccepted(call *Call) {
	if !t.active.Load() {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if f := t.findLocked(keyOf(call), time.Now()); f != nil {
		f.accepted++
	}
}

// countRefused reports whether the flow has met more refusals than its calls in flight excuse.
func (t *throttle) countRefused(call *Call, unfinished int64) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	key, now := keyOf(call), time.Now()
	f := t.findLocked(key, now)
	if f == nil {
		if len(t.flows) >= maxFlows {
			return true
		}
		if t.flows == nil {
			t.flows = map[flowKey]*flow{}
		}
		f = &flow{updated: now}
		t.flows[flowKey{strings.Clone(key.instance), strings.Clone(key.route), strings.Clone(key.tenant), key.priority}] = f
		t.active.Store(true)
	}
	f.refused++
	f.lastRefusal = now
	return f.refused > excused(unfinished)
}

func (t *throttle) findLocked(key flowKey, now time.Time) *flow {
	if now.Sub(t.swept) > memory {
		t.swept = now
		for other, f := range t.flows {
			if now.Sub(f.lastRefusal) > forgetAfter {
				delete(t.flows, other)
			}
		}
		t.active.Store(len(t.flows) > 0)
	}
	f := t.flows[key]
	if f != nil {
		f.age(now)
	}
	return f
}

// heldShare is the share that is not sent, of the calls of the flows that met refusals.
func (t *throttle) heldShare(unfinished int64) float64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	var held, calls float64
	now := time.Now()
	for _, f := range t.flows {
		f.age(now)
		held += f.heldShare(unfinished) * (f.accepted + f.refused)
		calls += f.accepted + f.refused
	}
	return held / max(calls, 1)
}
