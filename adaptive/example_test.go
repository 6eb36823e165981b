package adaptive_test

import (
	"context"
	"fmt"
	"log"

	"github.com/headroom/headroom/adaptive"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/bbr"
)

func query(context.Context) error { return nil }

// A gate alone has no checks and does not see the CPU, so it suits work that waits on something else.
func Example() {
	ctx := context.Background()
	gate, err := adaptive.New(adaptive.Config{Settings: adaptive.Settings{Algorithm: bbr.New}})
	if err != nil {
		log.Fatal(err)
	}
	defer gate.Close()

	var slot adaptive.Slot
	err = gate.Enter(ctx, &slot, &admit.Request{Route: "query"}, adaptive.Refusable)
	if err == nil {
		err = query(ctx)
		gate.Leave(&slot, admit.Classify(err))
	}

	var snapshot admit.Snapshot
	gate.Report(&snapshot)
	fmt.Println(err, snapshot.Routes[0].Success)
	// Output: <nil> 1
}

// aimd adds a slot each round, and takes a tenth away when there is a queue.
type aimd struct{}

func (aimd) Update(s adaptive.Sample) adaptive.Change {
	switch {
	case s.Drops > 0 || s.Latency > 2*s.Baseline+s.Jitter:
		return adaptive.Change{Limit: 0.9 * s.Limit, Reason: "queueing"}
	case s.InFlight > s.Limit/2:
		return adaptive.Change{Limit: s.Limit + 1, Reason: "room"}
	}
	return adaptive.Change{Limit: s.Limit}
}

func ExampleAlgorithm() {
	newLaw := func() adaptive.Algorithm { return aimd{} } // also fits headroom.WithAlgorithm
	gate, err := adaptive.New(adaptive.Config{Settings: adaptive.Settings{Algorithm: newLaw}})
	if err != nil {
		log.Fatal(err)
	}
	defer gate.Close()

	fmt.Printf("%+v\n", newLaw().Update(adaptive.Sample{Limit: 20, InFlight: 20, Drops: 1}))
	// Output: {Limit:18 Reason:queueing}
}
