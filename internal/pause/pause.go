// Package pause sleeps for no longer than a context lasts.
package pause

import (
	"context"
	"time"
)

// For reports whether the time passed before ctx ended. A time of 0 or less has passed already.
func For(ctx context.Context, duration time.Duration) bool {
	if duration <= 0 {
		return true
	}
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}
