package quota

import (
	"time"

	"github.com/headroom/headroom/quota/internal/meter"
)

// allowance is one rate and its counter.
type allowance struct {
	spec    meter.Spec
	counter meter.Counter
	// most is the largest cost that can ever pass.
	most int64
}

// newAllowance returns previous, with its counts, if the spec is unchanged. Both store and previous may be nil.
func newAllowance(spec meter.Spec, store Store, previous *allowance) *allowance {
	if previous != nil && previous.spec == spec {
		return previous
	}
	if spec.Limit.Count == 0 {
		return &allowance{spec: spec}
	}
	a := &allowance{spec: spec, most: spec.Limit.Burst}
	if spec.Limit.Paced {
		a.most = maxCount
	}
	if store == nil {
		a.counter = meter.NewLocal(spec.Limit, spec.MaxKeys)
	} else {
		a.counter = store.Counter(spec)
	}
	return a
}

func (a *allowance) take(key string, units int64, maxWait time.Duration) meter.Verdict {
	if units > a.most {
		return meter.Verdict{}
	}
	return a.counter.Take(key, units, maxWait)
}

// peek is take that leaves no trace. A store is asked for the units and given them back.
func (a *allowance) peek(key string, units int64) meter.Verdict {
	if local, ok := a.counter.(meter.Local); ok && units <= a.most {
		return local.Peek(key, units)
	}
	verdict := a.take(key, units, 0)
	if verdict.OK() {
		a.counter.Refund(key, units, verdict.Mark)
	}
	return verdict
}
