package redisquota

import (
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/headroom/headroom/quota/internal/meter"
)

const (
	// smallestTap is the fewest units that repay a tap's allocation.
	smallestTap   = 64
	longestTapKey = 256
)

// tap is one grant, lent out of its lease so that single units can be drawn with
// no lock. A limit has one tap, which goes to the next key to spend once it is
// free: most often the busiest, whose callers would otherwise queue for one lock.
type tap struct {
	key string
	// grant is an index in the lease's grants, and size what that had left.
	grant      int
	size, mark int64
	// until is when the grant expires or the lease is due for renewal.
	until int64
	// elsewhere is the units that remain outside the tap.
	elsewhere, resetAt int64

	_    [64]byte // keeps what is only read off the cache line that is written
	left atomic.Int64
}

func (t *tap) draw(key string, now int64) (_ meter.Verdict, drawn bool) {
	if t == nil || now >= t.until || key != t.key {
		return meter.Verdict{}, false
	}
	left := t.left.Add(-1)
	return meter.Verdict{Remaining: t.elsewhere + left, Reset: time.Duration(max(t.resetAt-now, 0)), Mark: t.mark}, left >= 0
}

// openTap lends out the oldest live grant, if the tap is free.
func (c *counter) openTap(r *record, key string, now int64) {
	l, old := &r.lease, c.tap.Load()
	if old != nil && now < old.until || now >= l.renewAt || len(key) > longestTapKey {
		return
	}
	i := slices.IndexFunc(l.grants, func(g grant) bool { return now < g.expiresAt && g.left > 0 })
	if i < 0 || l.grants[i].left < smallestTap {
		return
	}
	g := &l.grants[i]
	t := &tap{
		key: strings.Clone(key), grant: i, size: g.left, mark: g.mark, until: min(g.expiresAt, l.renewAt),
		elsewhere: l.latest.Remaining + l.held(now) - g.left, resetAt: l.resetAt,
	}
	t.left.Store(g.left)
	if c.tap.CompareAndSwap(old, t) {
		r.tap, g.left = t, 0
	}
}

// closeTap takes back what was not drawn. Only a tap that ran dry is free before
// its time, or requests that need the lock would have it opened again and again.
func (c *counter) closeTap(r *record) {
	t := r.tap
	if t == nil {
		return
	}
	left := max(t.left.Swap(0), 0)
	r.tap, r.asked = nil, r.asked+t.size-left
	r.lease.grants[t.grant].left += left
	if left == 0 {
		c.tap.CompareAndSwap(t, nil)
	}
}
