package degrade

import "time"

const (
	// riseAfter keeps a collection or a short burst from turning features off.
	riseAfter = time.Second
	// maxPatience is the most that the hold is multiplied by.
	maxPatience = 16
)

// follower turns the level that the load asks for into one that does not flap.
//
// It rises to a level that was asked for throughout riseAfter, and falls to the
// highest that was asked for during the hold. Turning features off lowers the
// load, so a fall may bring the next rise; each such rise doubles the hold.
type follower struct {
	level int
	// lastReached and lastBelow are, for each level, when the load last asked for it or more, and for less.
	lastReached, lastBelow [MaxLevel + 1]time.Time
	fell                   time.Time
	patience               time.Duration
}

func newFollower(now time.Time) follower {
	return follower{patience: 1, lastBelow: [...]time.Time{now, now, now, now}}
}

func (f *follower) follow(now time.Time, asked int, hold time.Duration) {
	for level := range MaxLevel + 1 {
		if asked >= level {
			f.lastReached[level] = now
		} else {
			f.lastBelow[level] = now
		}
	}
	for f.level < asked && now.Sub(f.lastBelow[f.level+1]) >= riseAfter {
		if !f.fell.IsZero() {
			if now.Sub(f.fell)/(2*f.patience) < hold {
				f.patience = min(2*f.patience, maxPatience)
			} else {
				f.patience = 1
			}
		}
		f.level, f.fell = f.level+1, time.Time{}
	}
	for f.level > asked && now.Sub(f.lastReached[f.level])/f.patience >= hold {
		f.level, f.fell = f.level-1, now
	}
}
