package headroomhttp

import (
	"net/http"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
)

// DefaultOutcome is what a reply says about load. A 2xx is a latency sample. A
// request whose context ended, or a 504, is evidence of overload if it ran for
// long. Any other 5xx is a failure, which only breakers count. The rest is ignored.
func DefaultOutcome(r *http.Request, status int) headroom.Outcome {
	switch {
	case r.Context().Err() != nil, status == http.StatusGatewayTimeout:
		return headroom.OutcomeAbandoned
	case succeeded(status):
		return headroom.OutcomeSuccess
	case status >= http.StatusInternalServerError:
		return admit.OutcomeFailed
	default:
		return headroom.OutcomeIgnored
	}
}

func succeeded(status int) bool { return status/100 == 2 || status == http.StatusSwitchingProtocols }
