package limiter

import (
	"context"
	"net/http"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/headroom/headroom"
	headroomgrpc "github.com/headroom/headroom/middleware/grpc"
	headroomhttp "github.com/headroom/headroom/middleware/http"
)

// guarded is Headroom through its own middleware.
type guarded struct {
	guard   *headroom.Guard
	setting Setting
	events  <-chan headroom.Event
}

func newGuarded(setting Setting, options ...headroom.Option) (guarded, error) {
	guard, err := headroom.New(options...)
	if err != nil {
		return guarded{}, err
	}
	events, _ := guard.Subscribe()
	return guarded{guard, setting, events}, nil
}

func (g guarded) HTTP(next http.Handler) http.Handler {
	var options []headroomhttp.Option
	if g.setting.Tenants {
		options = append(options, headroomhttp.WithTenant(func(r *http.Request) string { return r.Header.Get(TenantHeader) }))
	}
	if g.setting.Priorities {
		options = append(options, headroomhttp.WithPriority(func(r *http.Request) headroom.Priority {
			if r.Header.Get(CriticalHeader) != "" {
				return headroom.Critical
			}
			return headroom.Normal
		}))
	}
	return headroomhttp.Middleware(g.guard, options...)(next)
}

func (g guarded) GRPC() []grpc.ServerOption {
	var options []headroomgrpc.Option
	if g.setting.Tenants {
		key := strings.ToLower(TenantHeader)
		options = append(options, headroomgrpc.WithTenant(func(ctx context.Context, _ string) string {
			return strings.Join(metadata.ValueFromIncomingContext(ctx, key), ",")
		}))
	}
	return headroomgrpc.ServerOptions(g.guard, options...)
}

func (g guarded) State() State {
	state := State{Snapshot: g.guard.Snapshot()}
	for _, group := range state.Snapshot.Groups {
		state.Cap += group.Limit
	}
	for range len(g.events) {
		state.Events = append(state.Events, <-g.events)
	}
	return state
}
