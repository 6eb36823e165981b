package headroomhttp

import (
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/internal/wire"
)

// gRPC calls reach an HTTP middleware in Connect, in grpc.Server.ServeHTTP and
// in a proxy. Their HTTP status is always 200; the real one is in a trailer.

func writeGRPCRefusal(w http.ResponseWriter, r *http.Request, refusal *headroom.Refusal) {
	header := w.Header()
	_, code := wire.Status(refusal.Reason)
	header.Set("Content-Type", r.Header.Get("Content-Type"))
	header.Set("Grpc-Status", strconv.Itoa(int(code)))
	header.Set("Grpc-Message", "headroom: refused: "+url.PathEscape(string(refusal.Reason)))
	if delay := wire.RetryDelay(refusal, time.Millisecond); delay > 0 {
		header.Set(wire.PushbackKey, strconv.FormatInt(delay, 10))
	}
	w.WriteHeader(http.StatusOK)
}

// grpcReplyStatus returns the HTTP status that says what the gRPC code does about load.
func grpcReplyStatus(header http.Header) int {
	code := firstValue(header, "Grpc-Status")
	if code == "" {
		code = firstValue(header, http.TrailerPrefix+"Grpc-Status")
	}
	if code == "" {
		return http.StatusOK // it is still to come, or gRPC-Web has put it in the body
	}
	return wire.HTTPStatusOf(wire.ParseCode(code))
}
