package main

import (
	"log"
	"net/http"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/adaptivethrottler"
	"github.com/failsafe-go/failsafe-go/budget"
	"github.com/failsafe-go/failsafe-go/circuitbreaker"
	"github.com/failsafe-go/failsafe-go/failsafehttp"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/bench/internal/limiter"
	"github.com/headroom/headroom/client"
	headroomhttp "github.com/headroom/headroom/middleware/http"
)

// stack is one way to protect servers and their calls.
type stack struct {
	name string
	// limiter guards each server.
	limiter string
	// transport makes up to so many attempts at each call.
	transport func(base http.RoundTripper, attempts int) http.RoundTripper
}

func stacks() []stack {
	return []stack{
		{"no protection", limiter.None, plainTransport},
		{"failsafe-go, retry budget", "failsafe", failsafeTransport(false)},
		{"failsafe-go, with breaker and throttler", "failsafe", failsafeTransport(true)},
		{"Headroom", limiter.Headroom, headroomTransport},
	}
}

func headroomTransport(base http.RoundTripper, attempts int) http.RoundTripper {
	guard := must(headroom.New(headroom.WithoutSystem()))
	return headroomhttp.Transport(client.New(guard, client.WithAttempts(attempts)), base)
}

// failsafeTransport uses the library's defaults, but for the breaker: its default
// opens at the first failure, so it gets the numbers that Headroom's has.
func failsafeTransport(full bool) func(http.RoundTripper, int) http.RoundTripper {
	return func(base http.RoundTripper, attempts int) http.RoundTripper {
		policies := []failsafe.Policy[*http.Response]{
			failsafehttp.NewRetryPolicyBuilder().WithMaxAttempts(attempts).WithBudget(budget.New()).ReturnLastFailure().Build(),
		}
		if full {
			policies = append(policies,
				circuitbreaker.NewBuilder[*http.Response]().
					HandleIf(func(r *http.Response, err error) bool {
						return err != nil || r.StatusCode >= http.StatusInternalServerError
					}).
					WithFailureRateThreshold(0.5, 20, 10*time.Second).WithDelay(10*time.Second).WithSuccessThresholdRatio(2, 3).Build(),
				adaptivethrottler.NewBuilder[*http.Response]().
					HandleIf(func(r *http.Response, err error) bool {
						return err == nil && r.StatusCode == http.StatusTooManyRequests
					}).Build())
		}
		return failsafehttp.NewRoundTripper(base, policies...)
	}
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func plainTransport(base http.RoundTripper, attempts int) http.RoundTripper {
	return roundTripFunc(func(r *http.Request) (*http.Response, error) {
		for attempt := 1; ; attempt++ {
			response, err := base.RoundTrip(r)
			if attempt == attempts || r.Context().Err() != nil || err == nil && response.StatusCode == http.StatusOK {
				return response, err
			}
			if err == nil {
				_ = response.Body.Close()
			}
		}
	})
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
