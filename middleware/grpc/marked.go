package headroomgrpc

import (
	"errors"

	"google.golang.org/grpc/status"

	"github.com/headroom/headroom/admit"
)

// keepMessage is for a status under headroom.Overloaded or headroom.Ignore. gRPC
// would take it for wrapped, and put "rpc error: code = ..." into its message.
func keepMessage(err error) error {
	_, marked := admit.Marked(err)
	inner, ok := errors.Unwrap(err).(statusHolder)
	if marked && ok && inner.Error() == err.Error() {
		return markedStatus{inner, err}
	}
	return err
}

type statusHolder interface {
	error
	GRPCStatus() *status.Status
}

// markedStatus still has its mark, for an outer guard.
type markedStatus struct {
	statusHolder
	marked error
}

func (e markedStatus) Unwrap() error { return e.marked }
