package admit

// DegradationState is the degradation level, its features and the fallbacks.
type DegradationState struct {
	// InUse says that levels are set up.
	InUse  bool
	Level  int
	Pinned bool
	// Load is the saturation that the level follows.
	Load      float64
	Features  []FeatureState
	Fallbacks []FallbackState
}

// AddFallback adds a fallback. Snapshot.Settle sums those of one name.
func (d *DegradationState) AddFallback(state FallbackState) { d.Fallbacks = append(d.Fallbacks, state) }

// FeatureState is one feature that a level or an operator can turn off.
type FeatureState struct {
	Name string
	// OffAt is the level that turns it off, or 0 if none does.
	OffAt int
	On    bool
	// Overridden says that an operator's switch decides, not the level.
	Overridden bool
}

// FallbackState counts the degraded answers of one fallback.
type FallbackState struct {
	Name           string
	Cached, Static uint64
}
