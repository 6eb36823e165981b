package admit

// Mode says what a guard does with its decisions.
type Mode uint8

const (
	// Enforce refuses and delays. It is the default.
	Enforce Mode = iota
	// Shadow decides and counts, but refuses and delays nothing.
	Shadow
	// Off lets everything pass, undecided and uncounted.
	Off
)

func (m Mode) String() string { return [...]string{"enforce", "shadow", "off"}[min(m, Off)] }
