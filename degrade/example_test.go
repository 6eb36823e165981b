package degrade_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/degrade"
)

func ExampleLevels() {
	guard, err := headroom.New()
	if err != nil {
		log.Fatal(err)
	}
	defer guard.Close()

	levels := degrade.New(guard)
	defer levels.Close()
	coupons := levels.Feature("coupons", 2) // off at level 2 and above

	if coupons.On() {
		fmt.Println("have a coupon")
	}

	if err := levels.Pin(2); err != nil {
		log.Fatal(err)
	}
	fmt.Println(coupons.On())
	// Output:
	// have a coupon
	// false
}

func ExampleFallback() {
	guard, err := headroom.New()
	if err != nil {
		log.Fatal(err)
	}
	defer guard.Close()
	ctx, down := context.Background(), false
	fetchPicks := func(context.Context) ([]string, error) {
		if down {
			return nil, errors.New("the recommender is down")
		}
		return []string{"teapot"}, nil
	}

	bestsellers := []string{"kettle", "mug"}
	picks, err := degrade.NewFallback(guard, degrade.FallbackSettings[[]string]{
		Name:      "picks",
		CacheSize: 10_000,
		Refused:   func(context.Context, *headroom.Refusal) ([]string, error) { return bestsellers, nil },
		Failed:    func(context.Context, error) ([]string, error) { return bestsellers, nil },
	})
	if err != nil {
		log.Fatal(err)
	}

	for _, user := range []string{"ada", "ada", "bob"} {
		answer, err := picks.Do(ctx, degrade.Private(user, "front page"), fetchPicks)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(user, answer.Value, answer.Origin, answer.Degraded())
		down = true
	}
	// Output:
	// ada [teapot] fresh false
	// ada [teapot] cached true
	// bob [kettle mug] static true
}
