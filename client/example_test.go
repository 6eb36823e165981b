package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/client"
)

func Example() {
	guard, err := headroom.New()
	if err != nil {
		log.Fatal(err)
	}
	defer guard.Close()
	ctx, attempts := context.Background(), 0
	readPrice := func(context.Context) error {
		if attempts++; attempts == 1 {
			return errors.New("connection reset")
		}
		return nil
	}

	calls := client.New(guard, client.WithAttempts(3))
	err = calls.Do(ctx, client.Call{Dependency: "prices", Repeatable: true}, readPrice)

	fmt.Println(attempts, err)
	// Output: 2 <nil>
}
