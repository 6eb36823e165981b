package admit_test

import (
	"testing"

	"github.com/headroom/headroom/admit"
)

func TestABreakerInShadowHidesNoneOfItsNameThatRefuses(t *testing.T) {
	refusing, shadow := admit.BreakerState{Name: "stock", State: "open", Trips: 1}, admit.BreakerState{Name: "stock", State: "half_open", Trips: 2, Shadow: true}
	closed := admit.BreakerState{Name: "stock", State: "closed"}
	for _, order := range [][]admit.BreakerState{{refusing, shadow, closed}, {shadow, closed, refusing}, {closed, shadow, refusing}} {
		var outgoing admit.OutgoingState
		for _, breaker := range order {
			outgoing.AddBreaker(breaker)
		}
		if want := (admit.BreakerState{Name: "stock", State: "open", Trips: 3}); len(outgoing.Breakers) != 1 || outgoing.Breakers[0] != want {
			t.Errorf("%+v sum to %+v", order, outgoing.Breakers)
		}
	}
}
