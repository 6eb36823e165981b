package headroom_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/gradient"
)

func resize(context.Context, string) error { return nil }

func Example() {
	ctx := context.Background()
	guard, err := headroom.New()
	if err != nil {
		log.Fatal(err)
	}
	defer guard.Close()

	err = guard.Do(ctx, headroom.Request{Route: "resize"}, func(ctx context.Context) error {
		return resize(ctx, "cat.png")
	})
	if errors.Is(err, headroom.ErrRefused) {
		fmt.Println("overloaded: the work did not run")
	}
	fmt.Println(err)
	// Output: <nil>
}

func ExampleGuard_Do() {
	ctx := context.Background()
	guard, _ := headroom.New()
	defer guard.Close()
	errBusy := errors.New("too many connections")
	query := func(context.Context) error { return errBusy }

	request := headroom.Request{Route: "checkout", Priority: headroom.Critical, Tenant: "acme"}
	err := guard.Do(ctx, request, func(ctx context.Context) error {
		err := query(ctx)
		if errors.Is(err, errBusy) {
			return headroom.Overloaded(err) // other errors say nothing about load
		}
		return err
	})

	fmt.Println(err, guard.Snapshot().Routes[0].Overloaded)
	// Output: too many connections 1
}

func ExampleGuard_Acquire() {
	ctx := context.Background()
	guard, _ := headroom.New()
	defer guard.Close()

	handle := func(image string) (err error) {
		permit, err := guard.Acquire(ctx, headroom.Request{Route: "resize"})
		if err != nil {
			return err // a *headroom.Refusal, or the context's error
		}
		defer func() { permit.Done(err) }()
		return resize(ctx, image)
	}

	fmt.Println(handle("cat.png"))
	// Output: <nil>
}

func ExampleRefusal() {
	ctx := context.Background()
	guard, _ := headroom.New(headroom.WithMaxLimit(1))
	defer guard.Close()
	first, _ := guard.Acquire(ctx, headroom.Request{})
	defer first.Done(nil)

	_, err := guard.Acquire(ctx, headroom.Request{})
	if refusal, ok := errors.AsType[*headroom.Refusal](err); ok {
		fmt.Println(refusal.Reason, "- retry in", refusal.RetryAfter)
	}
	// Output: overload - retry in 1s
}

func ExampleGuard_Wait() {
	ctx := context.Background()
	guard, _ := headroom.New()
	defer guard.Close()
	queue := make(chan string, 100)
	for range cap(queue) {
		queue <- "cat.png"
	}
	close(queue)

	var jobs sync.WaitGroup
	for image := range queue {
		permit, err := guard.Wait(ctx, headroom.Request{Route: "resize"})
		if err != nil {
			break // ctx has ended, or the guard is closed
		}
		jobs.Go(func() { permit.Done(resize(ctx, image)) })
	}
	jobs.Wait()

	fmt.Println(guard.Snapshot().Routes[0].Success, "jobs done")
	// Output: 100 jobs done
}

func ExampleGuard_Group() {
	ctx := context.Background()
	guard, _ := headroom.New()
	defer guard.Close()
	images := []string{"cat.png", "dog.png", "owl.png"}

	group, ctx := guard.Group(ctx, headroom.Request{Route: "resize", Priority: headroom.Sheddable})
	for _, image := range images {
		group.Go(func() error { return resize(ctx, image) })
	}
	err := group.Wait()

	fmt.Println(err, guard.Snapshot().Routes[0].Success)
	// Output: <nil> 3
}

func ExampleGuard_Limit() {
	ctx := context.Background()
	guard, _ := headroom.New()
	defer guard.Close()
	fetch := func(count int) []string {
		fmt.Println("fetching", count)
		return make([]string, count)
	}

	group, ctx := guard.Group(ctx, headroom.Request{Route: "resize"})
	for range 2 {
		size := max(guard.Limit("resize"), 1) // 0 until the first job has asked
		for _, image := range fetch(size) {
			group.Go(func() error { return resize(ctx, image) })
		}
	}
	group.Wait()
	// Output:
	// fetching 1
	// fetching 4
}

func ExamplePermit_Detach() {
	ctx := context.Background()
	guard, _ := headroom.New(headroom.WithMaxLimit(1))
	defer guard.Close()

	permit, _ := guard.Acquire(ctx, headroom.Request{Route: "subscribe"})
	defer permit.Done(nil)
	permit.Detach() // set-up is over: what follows is no latency and holds no slot

	fmt.Println(guard.Snapshot().Groups[0].InFlight, "slots in use")
	// Output: 0 slots in use
}

func Example_shadowMode() {
	ctx := context.Background()
	guard, _ := headroom.New(headroom.WithMode(headroom.Shadow), headroom.WithMaxLimit(2))
	defer guard.Close()
	for range 5 {
		permit, _ := guard.Acquire(ctx, headroom.Request{Route: "resize"}) // never refused
		defer permit.Done(nil)
	}

	for _, route := range guard.Snapshot().Routes {
		fmt.Println(route.Name, "would have refused", route.ShadowRefused)
	}
	guard.SetMode(headroom.Enforce)
	// Output: resize would have refused 3
}

func ExampleWithAlgorithm() {
	guard, err := headroom.New(
		headroom.WithAlgorithm(gradient.NewGradient2), // or gradient.NewVegas; the default is bbr.New
		headroom.WithMaxLimit(500),
		headroom.WithLatencyTarget(200*time.Millisecond),
	)
	if err != nil {
		log.Fatal(err)
	}
	defer guard.Close()

	fmt.Println(guard.Limit("resize"))
	// Output: 500
}

func ExampleWithChecks() {
	suspended := headroom.CheckFunc(func(_ context.Context, admission *headroom.Admission) *headroom.Refusal {
		if admission.Request.Tenant == "overdue" {
			return &headroom.Refusal{Reason: admit.ReasonDenied, Rule: "suspended"}
		}
		return nil
	})
	guard, _ := headroom.New(headroom.WithChecks(suspended))
	defer guard.Close()

	_, err := guard.Acquire(context.Background(), headroom.Request{Tenant: "overdue"})
	fmt.Println(err)
	// Output: headroom: refused: denied (suspended)
}

func ExampleGuard_Subscribe() {
	guard, _ := headroom.New()
	events, stop := guard.Subscribe()
	defer stop()
	guard.SetMode(headroom.Shadow)
	guard.Close()

	for event := range events {
		fmt.Println(event.Message)
	}
	// Output: mode enforce -> shadow
}
