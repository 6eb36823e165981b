package adaptive

import (
	"fmt"
	"time"
)

// Settings are the gate's optional bounds. The zero value needs none of them.
type Settings struct {
	// Algorithm makes the law for one cap. Default: bbr.New on a Guard; a gate used alone needs one.
	Algorithm func() Algorithm
	// MinLimit is the lowest that a cap may go. Default: no minimum.
	MinLimit int
	// MaxLimit is the highest that a cap may go. It holds from the start:
	// routes that no overload has capped share one cap of this size. Default: no maximum.
	MaxLimit int
	// LatencyTarget lowers a cap while the 99th percentile of latency is above it. Default: none.
	LatencyTarget time.Duration
}

// Validate names the first bad setting and its fix.
func (s Settings) Validate() error {
	switch {
	case s.Algorithm == nil:
		return fmt.Errorf("Algorithm is nil; pass a constructor such as bbr.New")
	case s.MinLimit < 0:
		return fmt.Errorf("MinLimit is %d; set it to 1 or more, or to 0 for no minimum", s.MinLimit)
	case s.MaxLimit < 0:
		return fmt.Errorf("MaxLimit is %d; set it to 1 or more, or to 0 for no maximum", s.MaxLimit)
	case s.MaxLimit > 0 && s.MinLimit > s.MaxLimit:
		return fmt.Errorf("MinLimit is %d, above MaxLimit %d; lower the first or raise the second", s.MinLimit, s.MaxLimit)
	case s.LatencyTarget < 0:
		return fmt.Errorf("LatencyTarget is %v; set it above 0, or to 0 for no target", s.LatencyTarget)
	}
	return nil
}
