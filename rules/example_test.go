package rules_test

import (
	"context"
	"fmt"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/rules"
)

func ExampleWatch() {
	ctx := context.Background()
	guard, err := headroom.New()
	if err != nil {
		panic(err)
	}
	defer guard.Close()

	live, err := rules.Watch(ctx, guard, rules.FromFile("testdata/rules.yaml"))
	if err != nil {
		panic(err)
	}
	defer live.Close()

	for range 3 {
		fmt.Println(guard.Do(ctx, headroom.Request{Route: "POST /exports/csv"}, func(context.Context) error { return nil }) == nil)
	}
	// Output:
	// true
	// true
	// false
}

func ExampleWithKey() {
	type userKey struct{}
	ctx := context.Background()
	guard, _ := headroom.New()
	defer guard.Close()

	byUser := rules.WithKey("user", func(ctx context.Context, _ *headroom.Request) string {
		user, _ := ctx.Value(userKey{}).(string)
		return user
	})
	live, _ := rules.Watch(ctx, guard, rules.FromText(`
version: 1
limits:
  - name: per-user
    key: func:user
    rate: 1/h`), byUser)
	defer live.Close()

	for _, user := range []string{"a", "b", "a"} {
		permit, err := guard.Acquire(context.WithValue(ctx, userKey{}, user), headroom.Request{})
		permit.Done(nil)
		fmt.Println(user, err == nil)
	}
	// Output:
	// a true
	// b true
	// a false
}

func ExampleParse() {
	_, err := rules.Parse([]byte(`version: 1
limits:
  - name: api
    rate: 50/s
    brust: 100`))
	fmt.Println(err)
	// Output: line 5: unknown key "brust"; did you mean "burst"?
}
