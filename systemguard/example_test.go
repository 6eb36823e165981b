package systemguard_test

import (
	"context"
	"fmt"
	"log"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/systemguard"
)

func ExampleCeilings() {
	guard, err := headroom.New(headroom.WithCeilings(systemguard.Ceilings{CPU: 0.8, InFlight: 2}))
	if err != nil {
		log.Fatal(err)
	}
	defer guard.Close()

	// A stream counts only until it is detached.
	stream, _ := guard.Acquire(context.Background(), headroom.Request{Route: "events"})
	defer stream.Done(nil)
	stream.Detach()

	for range 3 {
		permit, err := guard.Acquire(context.Background(), headroom.Request{Route: "resize"})
		defer permit.Done(nil)
		fmt.Println(err)
	}
	// Output:
	// <nil>
	// <nil>
	// headroom: refused: system (in_flight); retry in 10ms
}
