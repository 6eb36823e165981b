// Package wire holds what the HTTP and gRPC adapters must agree on, with no
// import of gRPC: an HTTP server can carry gRPC calls too.
package wire

import (
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/headroom/headroom/admit"
)

// PushbackKey is the trailer that tells a gRPC client when to retry.
const PushbackKey = "grpc-retry-pushback-ms"

// Status returns the HTTP status and the gRPC code of a refusal.
func Status(reason admit.Reason) (httpStatus int, grpcCode uint32) {
	const permissionDenied, resourceExhausted, unavailable = 7, 8, 14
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

// IsOversized reports whether the message of a ResourceExhausted status is about a message's size, not load.
func IsOversized(message string) bool { return strings.Contains(message, "larger than max") }

// IsGRPCProbe reports whether a full method belongs to gRPC health checking or reflection.
func IsGRPCProbe(fullMethod string) bool {
	switch fullMethod {
	case "/grpc.health.v1.Health/Check", "/grpc.health.v1.Health/List", "/grpc.health.v1.Health/Watch",
		"/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
		"/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo":
		return true
	}
	return false
}

// IsHTTPProbe reports whether a GET or HEAD of path is a health check by common convention.
func IsHTTPProbe(path string) bool {
	switch path {
	case "/healthz", "/livez", "/readyz", "/startupz", "/health", "/healthcheck", "/live", "/ready",
		"/health/live", "/health/ready", "/-/healthy", "/-/ready",
		"/actuator/health", "/actuator/health/liveness", "/actuator/health/readiness":
		return true
	}
	return false
}

// IsGRPC reports whether an HTTP request is a gRPC or gRPC-Web call.
func IsGRPC(r *http.Request) bool {
	types := r.Header["Content-Type"]
	return r.Method == http.MethodPost && len(types) > 0 && strings.HasPrefix(types[0], "application/grpc")
}
