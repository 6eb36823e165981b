package redisquota_test

import (
	"fmt"
	"log"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/quota"
	"github.com/headroom/headroom/quota/redisquota"
)

func Example() {
	guard, err := headroom.New()
	if err != nil {
		log.Fatal(err)
	}
	defer guard.Close()

	store, err := redisquota.Open("redis://localhost:6379", redisquota.WithGuard(guard))
	if err != nil {
		log.Fatal(err) // a bad URL; Redis being down is no error
	}
	defer store.Close()

	partner, err := quota.New(quota.Config{
		Name:  "partner",
		Rate:  quota.PerMinute(1000),
		Key:   quota.ByHeader("X-App-Key"),
		Store: store,
	})
	if err != nil {
		log.Fatal(err)
	}
	if err := guard.SetPolicy(headroom.Policy{Checks: []headroom.Check{partner}}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(partner.State().Description)
}
