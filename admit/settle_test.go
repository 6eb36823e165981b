package admit_test

import (
	"crypto/rand"
	"fmt"
	"slices"
	"testing"

	"github.com/headroom/headroom/admit"
)

func TestSettleSortsAndSumsByName(t *testing.T) {
	var s admit.Snapshot
	for i, name := range []string{"b", "a", "c", "b"} {
		s.Outgoing.AddDependency(admit.DependencyState{Name: name, Success: uint64(i + 1), Throttle: 0.5})
		s.Degradation.AddFallback(admit.FallbackState{Name: name, Cached: 1, Static: uint64(i + 1)})
	}
	s.Settle()
	dependencies := []admit.DependencyState{{Name: "a", Success: 2, Throttle: 0.5}, {Name: "b", Success: 5, Throttle: 0.5}, {Name: "c", Success: 3, Throttle: 0.5}}
	fallbacks := []admit.FallbackState{{Name: "a", Cached: 1, Static: 2}, {Name: "b", Cached: 2, Static: 5}, {Name: "c", Cached: 1, Static: 3}}
	if !slices.Equal(s.Outgoing.Dependencies, dependencies) || !slices.Equal(s.Degradation.Fallbacks, fallbacks) {
		t.Errorf("got %+v and %+v", s.Outgoing.Dependencies, s.Degradation.Fallbacks)
	}
}

func TestABreakerInShadowHidesNoneOfItsNameThatRefuses(t *testing.T) {
	refusing, shadow := admit.BreakerState{Name: "stock", State: "open", Trips: 1}, admit.BreakerState{Name: "stock", State: "half_open", Trips: 2, Shadow: true}
	closed := admit.BreakerState{Name: "stock", State: "closed"}
	for _, order := range [][]admit.BreakerState{{refusing, shadow, closed}, {shadow, closed, refusing}, {closed, shadow, refusing}} {
		snapshot := admit.Snapshot{Outgoing: admit.OutgoingState{Breakers: order}}
		snapshot.Settle()
		outgoing := snapshot.Outgoing
		if want := (admit.BreakerState{Name: "stock", State: "open", Trips: 3}); len(outgoing.Breakers) != 1 || outgoing.Breakers[0] != want {
			t.Errorf("%+v sum to %+v", order, outgoing.Breakers)
		}
	}
}

func BenchmarkSettle(b *testing.B) {
	for _, count := range []int{200, 2000, 20_000} {
		names := make([]string, count)
		for i := range names {
			names[i] = rand.Text()
		}
		b.Run(fmt.Sprint("breakers=", count), func(b *testing.B) {
			for b.Loop() {
				var snapshot admit.Snapshot
				for _, name := range names {
					snapshot.Outgoing.AddBreaker(admit.BreakerState{Name: name})
				}
				snapshot.Settle()
			}
		})
	}
}
