package client

import (
	"cmp"
	"context"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
)

type instanceKey struct{}

// acquire takes an attempt through the quotas and the gate. The gate sees each
// instance's routes apart, so one that hangs does not fill the others' cap.
// Quotas must see the plain route, so after them nameInstance does the naming.
func (d *dependency) acquire(ctx context.Context, call *Call, setup *setup) (headroom.Permit, error) {
	request := call.Request
	request.Route = cmp.Or(request.Route, d.label)
	switch {
	case call.Instance == "":
	case setup.hasChecks:
		ctx = context.WithValue(ctx, instanceKey{}, call.Instance)
	default:
		request.Route = routeAt(request.Route, call.Instance)
	}
	return d.guard.Acquire(ctx, request)
}

func routeAt(route, instance string) string { return route + " at " + instance }

func nameInstance(ctx context.Context, admission *admit.Admission) *admit.Refusal {
	if instance, ok := ctx.Value(instanceKey{}).(string); ok {
		admission.Request.Route = routeAt(admission.Request.Route, instance)
	}
	return nil
}

func skipGate(_ context.Context, admission *admit.Admission) *admit.Refusal {
	admission.Exempt = true
	return nil
}

// forwardEvents shows the moves of the cap on the service's guard. Calls cause
// them, so calls carry them, and no goroutine is needed.
func (d *dependency) forwardEvents() {
	for {
		select {
		case event := <-d.events:
			if event.Kind != admit.EventMode {
				event.Subject, event.Message = "calls to "+d.label, "calls to "+d.label+": "+event.Message
				d.client.guard.Publish(event)
			}
		default:
			return
		}
	}
}
