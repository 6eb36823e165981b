package headroomhttp

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/internal/wire"
)

// WriteRefusal replies with a refusal: 403 for a deny list, 503 for an open
// breaker, a feature that is off or a closed guard, and 429 for anything else,
// with Retry-After if waiting will help and a body such as
//
//	{"code":"rate_limit","message":"retry in 60 seconds"}
//
// A gRPC call gets the matching gRPC status instead. A handler calls
// WriteRefusal to pass on a refusal from further down; the request then counts
// as neither a success nor a failure.
func WriteRefusal(w http.ResponseWriter, r *http.Request, refusal *headroom.Refusal) {
	for reply := findReplyWriter(w); reply != nil; reply = findReplyWriter(reply.ResponseWriter) {
		reply.refused = true
	}
	if wire.IsGRPC(r) {
		writeGRPCRefusal(w, r, refusal)
		return
	}
	status, _ := wire.Status(refusal.Reason)
	header, seconds := w.Header(), wire.RetryDelay(refusal, time.Second)
	if status == http.StatusTooManyRequests && refusal.Reason != admit.ReasonRateLimit {
		seconds = max(seconds, 1) // only a quota can know that no wait is long enough
	}
	values := []string{"application/json", strconv.FormatInt(seconds, 10)} // one allocation for both
	header["Content-Type"] = values[:1:1]
	if seconds > 0 {
		header["Retry-After"] = values[1:]
	}
	delete(header, "Content-Length")
	w.WriteHeader(status)
	_, _ = w.Write(refusalBody(refusal.Reason, seconds)) // it fails only if the client has left
}

func refusalBody(reason admit.Reason, seconds int64) []byte {
	body := append(make([]byte, 0, 64), `{"code":`...)
	if reason == admit.ReasonOverload || reason == admit.ReasonRateLimit {
		body = append(append(append(body, '"'), reason...), '"') // the two that come in floods
	} else {
		code, _ := json.Marshal(reason) // a string cannot fail
		body = append(body, code...)
	}
	switch seconds {
	case 0:
		return append(body, `,"message":"request refused"}`...)
	case 1:
		return append(body, `,"message":"retry in 1 second"}`...)
	default:
		body = strconv.AppendInt(append(body, `,"message":"retry in `...), seconds, 10)
		return append(body, ` seconds"}`...)
	}
}

func setRateLimit(header http.Header, quota admit.Quota) {
	if quota == (admit.Quota{}) {
		return
	}
	name := structuredString(quota.Rule)
	// The window is in whole seconds, so 5 in 100 ms is given as 50 in 1 s.
	window, limit := wholeSeconds(quota.Window), quota.Limit
	if quota.Window%time.Second != 0 {
		limit = int64(math.Round(float64(limit) * float64(window) / quota.Window.Seconds()))
	}
	header.Set("RateLimit-Policy", fmt.Sprintf("%s;q=%d;w=%d", name, limit, max(window, 1)))
	header.Set("RateLimit", fmt.Sprintf("%s;r=%d;t=%d", name, max(quota.Remaining, 0), wholeSeconds(quota.Reset)))
}

func wholeSeconds(d time.Duration) int64 { return int64(math.Ceil(max(d, 0).Seconds())) }

// structuredString quotes text as RFC 9651 asks: printable ASCII only.
func structuredString(text string) string {
	printable := []byte(text)
	for i, c := range printable {
		if c < ' ' || c > '~' {
			printable[i] = '_'
		}
	}
	return strconv.Quote(string(printable))
}
