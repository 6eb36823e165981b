package redisquota

import (
	"time"

	"github.com/headroom/headroom/quota/internal/meter"
)

const (
	// A lease lasts two renewals, and is sized for one and a half.
	longestLease = 200 * time.Millisecond
	leaseCover   = 1.5
	// topUpCover sizes what is added to a lease that ran out before its renewal. That is most often
	// a burst, which may end at any time, and what it leaves in hand is lost to the other instances.
	topUpCover = 0.25
	// Auto leases from leasedRate a second, unless leases or windows would be shorter than shortestLease.
	leasedRate    = 1000
	shortestLease = 50 * time.Millisecond
)

// leaseTerms is how one limit is leased, so that the fleet never exceeds it.
//
// A window's units may be spent only in the window, or the slice, that they were
// counted in, and what is left is returned. A bucket's tokens may be spent for
// life, and then expire. So up to rate x life of them can be in instances' hands
// while the bucket is full again, and that much of its burst is held back.
type leaseTerms struct {
	life, renewal time.Duration
	// cover is the size of a lease, in renewals' worth of demand.
	cover float64
	// most bounds a lease. A request that costs over largestCost is decided by Redis.
	most, largestCost int64
	heldBack          float64
	// windowed says that leases end with a window or slice, before which nothing is freed.
	windowed bool
}

// newLeaseTerms returns nil for a limit that is to be exact. Package quota lets no limit insist on leases that cannot have them.
func newLeaseTerms(spec meter.Spec) *leaseTerms {
	limit, algorithm := spec.Limit, steady(&spec.Limit)
	windowed := algorithm == meter.FixedWindow || algorithm == meter.SlidingWindow
	if leasable := windowed || algorithm == meter.TokenBucket && !spec.Waits; !leasable || spec.Sharing == meter.Exact {
		return nil
	}
	rate := float64(limit.Count) / limit.Per.Seconds()
	t := &leaseTerms{life: longestLease, cover: leaseCover, windowed: windowed}
	step := limit.Per
	switch algorithm {
	case meter.TokenBucket:
		t.life = min(t.life, meter.Span(float64(limit.Burst)/rate/5*float64(time.Second)))
		t.heldBack, step = rate*t.life.Seconds(), t.life
	case meter.SlidingWindow:
		step /= meter.Slices
	}
	if spec.Sharing == meter.Auto && (rate < leasedRate || step < shortestLease) {
		return nil
	}
	t.renewal = max(t.life/2, 1)
	if windowed {
		t.cover = min(t.cover, 1.25*float64(step)/float64(t.renewal))
	}
	t.most = int64(rate * t.life.Seconds())
	t.largestCost = t.most / 4
	return t
}
