package systemguard

import "github.com/headroom/headroom/admit"

// divide is unknown unless the dividend is known and the divisor above 0.
func divide(dividend admit.Reading, divisor float64) admit.Reading {
	if !dividend.Known || divisor <= 0 {
		return admit.Reading{}
	}
	return admit.Known(dividend.Value / divisor)
}

// share is divide, held to at most 1.
func share(part admit.Reading, whole float64) admit.Reading {
	ratio := divide(part, whole)
	ratio.Value = min(ratio.Value, 1)
	return ratio
}

// growth is unknown if the counter fell.
func growth(from, to admit.Reading) admit.Reading {
	if !from.Known || !to.Known || to.Value < from.Value {
		return admit.Reading{}
	}
	return admit.Known(to.Value - from.Value)
}
