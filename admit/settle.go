package admit

import (
	"slices"
	"strings"
)

// Settle finishes a snapshot once every source has reported; Guard.Snapshot
// calls it. It sorts dependencies, breakers and fallbacks by name and sums those
// of one name, because names become metric labels, which must not repeat.
func (s *Snapshot) Settle() {
	s.Outgoing.Dependencies = sumByName(s.Outgoing.Dependencies, func(d DependencyState) string { return d.Name }, (*DependencyState).add)
	s.Outgoing.Breakers = sumByName(s.Outgoing.Breakers, func(b BreakerState) string { return b.Name }, (*BreakerState).add)
	s.Degradation.Fallbacks = sumByName(s.Degradation.Fallbacks, func(f FallbackState) string { return f.Name }, (*FallbackState).add)
}

func sumByName[T any](list []T, name func(T) string, add func(sum *T, other T)) []T {
	slices.SortFunc(list, func(a, b T) int { return strings.Compare(name(a), name(b)) })
	sums := list[:0]
	for _, item := range list {
		if last := len(sums) - 1; last >= 0 && name(sums[last]) == name(item) {
			add(&sums[last], item)
		} else {
			sums = append(sums, item)
		}
	}
	return sums
}

func (d *DependencyState) add(other DependencyState) {
	d.Limit += other.Limit
	d.InFlight += other.InFlight
	d.Success += other.Success
	d.Failed += other.Failed
	d.PushedBack += other.PushedBack
	d.Refused += other.Refused
	d.Cancelled += other.Cancelled
	d.ShadowRefused += other.ShadowRefused
	d.Retries += other.Retries
	d.Throttle = max(d.Throttle, other.Throttle)
	d.Latency = max(d.Latency, other.Latency)
}

// add leaves b closed only if both are, and prefers the state of one that refuses.
func (b *BreakerState) add(other BreakerState) {
	if b.State == "closed" || other.Refusing() && b.Shadow {
		b.State, b.Since, b.Shadow = other.State, other.Since, other.Shadow
	}
	b.Trips += other.Trips
	b.Refused += other.Refused
}

func (f *FallbackState) add(other FallbackState) {
	f.Cached += other.Cached
	f.Static += other.Static
}
