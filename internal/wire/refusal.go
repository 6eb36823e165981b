// Package wire holds what the HTTP and gRPC adapters must agree on, with no
// import of gRPC: an HTTP server can carry gRPC calls too.
package wire

import (
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/headroom/headroom/admit"
)

// Status returns the HTTP status and the gRPC code of a refusal.
func Status(reason admit.Reason) (httpStatus int, grpcCode uint32) {
	switch reason {
	case admit.ReasonDenied:
		return http.StatusForbidden, permissionDenied
	case admit.ReasonBreakerOpen, admit.ReasonFeatureOff, admit.ReasonClosed:
		return http.StatusServiceUnavailable, unavailable
	default:
		return http.StatusTooManyRequests, resourceExhausted
	}
}

// RetryDelay returns the wait to tell a client, rounded up to a whole number of
// units, or 0 if the refusal names none. A quota's wait is exact. A wait for
// load to fall is a guess, and is stretched by up to as much again so that
// refused clients do not all come back together.
func RetryDelay(refusal *admit.Refusal, unit time.Duration) int64 {
	if refusal.RetryAfter <= 0 {
		return 0
	}
	units := int64((refusal.RetryAfter-1)/unit) + 1
	switch refusal.Reason {
	case admit.ReasonOverload, admit.ReasonDeadline, admit.ReasonSystem, admit.ReasonConcurrency, admit.ReasonThrottled:
		// Few distinct values let replies be cached and their headers be compressed.
		const steps = 8
		return units + (units*rand.Int64N(steps)+steps/2)/steps
	default:
		return units
	}
}
