//go:build !race

package headroomotel_test

import (
	"testing"

	"github.com/headroom/headroom"
)

func TestNoAllocationWithBothExporters(t *testing.T) {
	guard, unsampled := withBothExporters(t)
	allocations := testing.AllocsPerRun(10_000, func() {
		permit, _ := guard.Acquire(unsampled, headroom.Request{Route: "GET /orders"})
		permit.Done(nil)
	})
	if allocations != 0 {
		t.Errorf("Acquire and Done allocate %v times", allocations)
	}
}
