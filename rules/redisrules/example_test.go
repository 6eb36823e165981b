package redisrules_test

import (
	"context"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/quota/redisquota"
	"github.com/headroom/headroom/rules"
	"github.com/headroom/headroom/rules/redisrules"
)

// One Redis holds both the rules and the counts of their shared limits.
func Example() {
	ctx := context.Background()
	guard, err := headroom.New()
	if err != nil {
		panic(err)
	}
	defer guard.Close()
	store, err := redisquota.Open("redis://localhost:6379", redisquota.WithGuard(guard))
	if err != nil {
		panic(err)
	}
	defer store.Close()

	live, err := rules.Watch(ctx, guard, redisrules.New(store, "shop"), rules.WithStore(store))
	if err != nil {
		panic(err)
	}
	defer live.Close()
}
