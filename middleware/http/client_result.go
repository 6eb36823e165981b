package headroomhttp

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/internal/wire"
)

// DefaultResult is what an attempt says about its dependency. A 429, or a 503
// with Retry-After, is pushback; a bare 503 is client.Unavailable; another 5xx
// but 501 and 505, or a broken connection, is a failure; any other status is healthy.
// A request that net/http would not send says nothing. A gRPC error that comes
// before any message is read by its code.
func DefaultResult(response *http.Response, err error) client.Result {
	if err != nil {
		if isMalformedRequest(err) {
			return client.Result{Verdict: client.Void}
		}
		return client.Classify(err)
	}
	if response.StatusCode == http.StatusOK && response.Header["Grpc-Status"] != nil {
		return grpcResult(response.Header)
	}
	switch status := response.StatusCode; {
	case succeeded(status):
		return client.Result{Verdict: client.Succeeded}
	case status < http.StatusInternalServerError && status != http.StatusTooManyRequests,
		status == http.StatusNotImplemented, status == http.StatusHTTPVersionNotSupported:
		return client.Result{Verdict: client.Answered}
	}
	wait, asked := retryAfter(response.Header)
	result := client.Result{Verdict: client.Failed, RetryAfter: wait}
	switch {
	case response.StatusCode == http.StatusTooManyRequests, response.StatusCode == http.StatusServiceUnavailable && asked:
		result.Verdict = client.PushedBack
	case response.StatusCode == http.StatusServiceUnavailable:
		result.Verdict = client.Unavailable
	}
	return result
}

// isMalformedRequest goes by the text, since net/http gives these errors no type.
// They often come from a user's input, which must not open a breaker that all share.
func isMalformedRequest(err error) bool {
	text := err.Error()
	return slices.ContainsFunc([]string{
		"net/http: invalid ", "can't write control character", "unsupported protocol scheme", "http: no Host", "http: nil Request",
		"ContentLength=", "invalid Host header", "invalid request :path", "request header list larger", " request header: ",
	}, func(mark string) bool { return strings.Contains(text, mark) })
}

// grpcResult reads the status of a gRPC reply that has no message.
func grpcResult(header http.Header) client.Result {
	message, _ := url.PathUnescape(header.Get("Grpc-Message"))
	return wire.GRPCResult(wire.ParseCode(header.Get("Grpc-Status")), message, wire.ParsePushback(header.Values(wire.PushbackKey)))
}

// retryAfter reads whole seconds or a date. A date counts from the reply's own
// Date, because the two clocks may differ.
func retryAfter(header http.Header) (wait time.Duration, ok bool) {
	text := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(text, 10, 64); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(min(seconds, math.MaxInt32)) * time.Second, true
	}
	at, err := http.ParseTime(text)
	if err != nil {
		return 0, false
	}
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return max(at.Sub(now), 0), true
}

// ResponseError turns a reply's status into an error, for WriteError or a
// degrade.Fallback: nil below 400, a *headroom.Refusal for pushback, an error
// wrapped by headroom.Ignore for a healthy answer such as 404, and otherwise a
// plain error. It leaves the body alone.
func ResponseError(response *http.Response) error {
	if response.StatusCode < http.StatusBadRequest {
		return nil
	}
	result := DefaultResult(response, nil)
	if result.Verdict == client.PushedBack {
		return &headroom.Refusal{Reason: admit.ReasonDownstream, RetryAfter: max(result.RetryAfter, time.Second)}
	}
	err := fmt.Errorf("the reply was %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	if result.Verdict == client.Answered {
		return headroom.Ignore(err)
	}
	return err
}

// WriteError replies to a request whose own call failed: as WriteRefusal if err
// holds a refusal, with 504 for a timeout, and otherwise with 502. The error's
// text is not sent.
func WriteError(w http.ResponseWriter, r *http.Request, err error) {
	if refusal, ok := errors.AsType[*headroom.Refusal](err); ok {
		WriteRefusal(w, r, refusal)
		return
	}
	status := http.StatusBadGateway
	if client.Classify(err).TimedOut || errors.Is(r.Context().Err(), context.DeadlineExceeded) {
		status = http.StatusGatewayTimeout
	}
	http.Error(w, http.StatusText(status), status)
}
