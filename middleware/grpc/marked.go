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
		return &markedStatus{err, inner.GRPCStatus()}
	}
	return err
}

type statusHolder interface {
	error
	GRPCStatus() *status.Status
}

// markedStatus is a marked error that gRPC sends with the status under the mark.
type markedStatus struct {
	error
	status *status.Status
}

func (e *markedStatus) GRPCStatus() *status.Status { return e.status }
func (e *markedStatus) Unwrap() error              { return e.error }
