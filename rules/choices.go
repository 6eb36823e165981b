package rules

// choice is a type with a fixed set of words. Its zero value is the default.
type choice interface{ choices() []string }

// Priority decides who is refused first under overload.
type Priority string

// The priorities.
const (
	Critical  Priority = "critical"
	Normal    Priority = "normal"
	Sheddable Priority = "sheddable"
)

func (Priority) choices() []string { return words(Critical, Normal, Sheddable) }

// Algorithm is how a rate is counted.
type Algorithm string

// The algorithms, as package quota describes them.
const (
	TokenBucket    Algorithm = "token_bucket"
	FixedWindow    Algorithm = "fixed_window"
	SlidingLog     Algorithm = "sliding_log"
	SlidingWindow  Algorithm = "sliding_window"
	WeightedWindow Algorithm = "weighted_window"
	Pacing         Algorithm = "pacing"
	WarmUp         Algorithm = "warm_up"
)

func (Algorithm) choices() []string {
	return words(TokenBucket, FixedWindow, SlidingLog, SlidingWindow, WeightedWindow, Pacing, WarmUp)
}

// Law is the algorithm that moves the gate's caps.
type Law string

// The laws.
const (
	BBR       Law = "bbr"
	Gradient2 Law = "gradient2"
	Vegas     Law = "vegas"
)

func (Law) choices() []string { return words(BBR, Gradient2, Vegas) }

// IfMissing says what a limit does with requests that lack its key.
type IfMissing string

// What becomes of requests that lack the key.
const (
	MissingCount IfMissing = "count" // they share one quota
	MissingPass  IfMissing = "pass"  // the limit does not apply to them
)

func (IfMissing) choices() []string { return words(MissingCount, MissingPass) }

// SharedMode is how a shared limit is counted.
type SharedMode string

// The modes of a shared limit.
const (
	ModeAuto   SharedMode = "auto"   // chosen from the rate
	ModeExact  SharedMode = "exact"  // Redis decides each request
	ModeLeased SharedMode = "leased" // instances take batches and spend them locally
)

func (SharedMode) choices() []string { return words(ModeAuto, ModeExact, ModeLeased) }

// OnFailure is what a shared limit does while its store is down.
type OnFailure string

// The failure policies.
const (
	FailLocal  OnFailure = "local" // each instance enforces its share
	FailAllow  OnFailure = "allow"
	FailRefuse OnFailure = "refuse"
)

func (OnFailure) choices() []string { return words(FailLocal, FailAllow, FailRefuse) }

// Scope says which calls share a breaker.
type Scope string

// The scopes.
const (
	ScopeInstance Scope = "instance" // the calls to one address
	ScopeRoute    Scope = "route"
	ScopeService  Scope = "service" // all of them
)

func (Scope) choices() []string { return words(ScopeInstance, ScopeRoute, ScopeService) }

// Switch is an operator's override of a feature.
type Switch string

// The positions of a switch.
const (
	SwitchAuto Switch = "auto" // the level decides
	SwitchOn   Switch = "on"
	SwitchOff  Switch = "off"
)

func (Switch) choices() []string { return words(SwitchAuto, SwitchOn, SwitchOff) }

// OtherCallers in Limit.Callers stands for each caller that no limit on the same pattern names.
const OtherCallers = "other"

func words[T ~string](values ...T) []string {
	list := make([]string, len(values))
	for i, value := range values {
		list[i] = string(value)
	}
	return list
}
