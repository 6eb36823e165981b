package wire

import (
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/headroom/headroom/client"
)

// The gRPC codes that say something of load or health.
const (
	ok                = 0
	canceled          = 1
	unknown           = 2
	deadlineExceeded  = 4
	permissionDenied  = 7
	resourceExhausted = 8
	internal          = 13
	unavailable       = 14
	dataLoss          = 15
)

// PushbackKey is the trailer that tells a gRPC client when to retry.
const PushbackKey = "grpc-retry-pushback-ms"

// IsGRPC reports whether an HTTP request is a gRPC or gRPC-Web call.
func IsGRPC(r *http.Request) bool {
	types := r.Header["Content-Type"]
	return r.Method == http.MethodPost && len(types) > 0 && strings.HasPrefix(types[0], "application/grpc")
}

// Pushback is what a gRPC server said about a retry. The zero value is nothing.
type Pushback struct {
	Asked, Forbidden bool
	Wait             time.Duration
}

// ParsePushback reads the values of PushbackKey. As gRFC A6 has it, one that is
// negative, malformed or repeated forbids a retry.
func ParsePushback(values []string) Pushback {
	if len(values) == 0 {
		return Pushback{}
	}
	milliseconds, err := strconv.ParseInt(values[0], 10, 64)
	if err != nil || milliseconds < 0 || len(values) > 1 {
		return Pushback{Asked: true, Forbidden: true}
	}
	return Pushback{Asked: true, Wait: time.Duration(min(milliseconds, math.MaxInt32)) * time.Millisecond}
}

// GRPCResult is what a call's status says about the server that sent it.
func GRPCResult(code uint32, message string, pushback Pushback) client.Result {
	result := client.Result{RetryAfter: pushback.Wait, Final: pushback.Forbidden || code == dataLoss}
	switch {
	case code == ok:
		result.Verdict = client.Succeeded
	case code == canceled, code == deadlineExceeded:
		result.Verdict, result.TimedOut = client.Abandoned, code == deadlineExceeded
	case code == unknown, code == internal, code == dataLoss:
		result.Verdict = client.Failed
	case code == resourceExhausted && !isOversized(message), code == unavailable && pushback.Asked:
		result.Verdict = client.PushedBack
	case code == unavailable:
		result.Verdict = client.Unavailable
	default:
		result.Verdict = client.Answered
	}
	return result
}

// isOversized reports whether the message of a ResourceExhausted status is about a message's size, not load.
func isOversized(message string) bool { return strings.Contains(message, "larger than max") }

// HTTPStatusOf returns the HTTP status that says what a gRPC code does about load.
func HTTPStatusOf(code uint32) int {
	switch code {
	case ok:
		return http.StatusOK
	case deadlineExceeded:
		return http.StatusGatewayTimeout
	case resourceExhausted:
		return http.StatusTooManyRequests
	case unavailable:
		return http.StatusServiceUnavailable
	case unknown, internal, dataLoss:
		return http.StatusInternalServerError
	default:
		return http.StatusBadRequest
	}
}

// ParseCode reads a Grpc-Status header. One that is malformed is Unknown.
func ParseCode(text string) uint32 {
	code, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		return unknown
	}
	return uint32(code)
}
