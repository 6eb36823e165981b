package quota_test

import (
	"context"
	"fmt"
	"log"
	"net/netip"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/quota"
)

func Example() {
	perAddress, err := quota.New(quota.Config{
		Name: "per-ip",
		Rate: quota.PerSecond(50),
		Key:  quota.ByAddress(netip.MustParsePrefix("10.0.0.0/8")),
	})
	if err != nil {
		log.Fatal(err)
	}
	guard, err := headroom.New(headroom.WithChecks(perAddress))
	if err != nil {
		log.Fatal(err)
	}
	defer guard.Close()
	guard.AddSource(perAddress) // for metrics and the console

	fmt.Println(guard.Snapshot().Rules.Limits[0].Description)
	// Output: 50/s for each ip
}

func ExampleLimiter_Allow() {
	logins, err := quota.New(quota.Config{Rate: quota.PerHour(2), Algorithm: quota.SlidingLog})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(logins.Allow("ann"), logins.Allow("ann"), logins.Allow("ann"), logins.Allow("bob"))
	// Output: true true false true
}

func ExampleLimiter_Wait() {
	mail, err := quota.New(quota.Config{Rate: quota.PerSecond(100), Algorithm: quota.Pacing})
	if err != nil {
		log.Fatal(err)
	}
	for letter := range 3 {
		if err := mail.Wait(context.Background(), "", 1); err != nil {
			log.Fatal(err)
		}
		fmt.Print(letter, " ") // 10 ms apart
	}
	// Output: 0 1 2
}

func ExampleKey_NotIn() {
	caller := quota.ByTenant()
	named := quota.Config{Rate: quota.PerMinute(10), When: caller.In("acme")}
	others := quota.Config{Rate: quota.PerMinute(2), Key: caller, When: caller.NotIn("acme")}

	guard := must(headroom.New(headroom.WithChecks(must(quota.New(named)), must(quota.New(others)))))
	defer guard.Close()
	for _, tenant := range []string{"acme", "globex", "initech"} {
		fmt.Println(tenant, count(20, func() bool {
			return guard.Do(context.Background(), headroom.Request{Tenant: tenant}, func(context.Context) error { return nil }) == nil
		}))
	}
	// Output:
	// acme 10
	// globex 2
	// initech 2
}

func ExampleBulkhead() {
	reports, err := quota.NewBulkhead(quota.BulkheadConfig{Name: "reports", Limit: 1})
	if err != nil {
		log.Fatal(err)
	}
	release, err := reports.Acquire("")
	if err != nil {
		log.Fatal(err)
	}
	defer release()

	_, err = reports.Acquire("")
	fmt.Println(err)
	// Output: headroom: refused: concurrency (reports); retry in 20ms
}

func ExampleList() {
	office, err := quota.NewList(quota.ListConfig{
		Key:   quota.ByAddress(),
		Allow: []string{"10.0.0.0/8"},
		Deny:  []string{"10.0.0.7"},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(office.Allow("10.1.2.3"), office.Allow("10.0.0.7"), office.Allow("192.0.2.1"))
	// Output: true false false
}
