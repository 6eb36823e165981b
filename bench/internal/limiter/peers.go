package limiter

import (
	"context"
	"net/http"
	"time"

	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
	"github.com/go-kratos/aegis/ratelimit"
	"github.com/go-kratos/aegis/ratelimit/bbr"
	"github.com/platinummonkey/go-concurrency-limits/core"
	"github.com/platinummonkey/go-concurrency-limits/limit"
	netflix "github.com/platinummonkey/go-concurrency-limits/limiter"
	"github.com/platinummonkey/go-concurrency-limits/strategy"
	"github.com/zeromicro/go-zero/core/load"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Peer is another library's limiter, at its defaults, behind the thinnest possible middleware.
type Peer struct {
	// Do runs work if the limiter admits it. Work reports false if its caller gave up.
	Do func(ctx context.Context, work func() bool) (admitted bool)
	// limit is nil if the library does not show its cap.
	limit func() int
}

// HTTP implements Limiter.
func (p Peer) HTTP(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx := r.Context()
		if !p.Do(ctx, func() bool { next.ServeHTTP(w, r); return ctx.Err() == nil }) {
			w.WriteHeader(http.StatusTooManyRequests)
		}
	})
}

// GRPC implements Limiter.
func (p Peer) GRPC() []grpc.ServerOption {
	refusal := status.Error(codes.ResourceExhausted, "overloaded")
	return []grpc.ServerOption{grpc.UnaryInterceptor(
		func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (reply any, err error) {
			if !p.Do(ctx, func() bool { reply, err = next(ctx, request); return ctx.Err() == nil }) {
				return nil, refusal
			}
			return reply, err
		})}
}

// State implements Limiter.
func (p Peer) State() State {
	if p.limit == nil {
		return State{}
	}
	return State{Cap: float64(p.limit())}
}

func newKratos() (Limiter, error) {
	shedder := bbr.NewLimiter()
	return Peer{
		Do: func(_ context.Context, work func() bool) bool {
			done, err := shedder.Allow()
			if err != nil {
				return false
			}
			work()
			done(ratelimit.DoneInfo{})
			return true
		},
		limit: func() int { return int(shedder.Stat().MaxInFlight) },
	}, nil
}

func newGoZero() (Limiter, error) {
	shedder := load.NewAdaptiveShedder()
	return Peer{Do: func(_ context.Context, work func() bool) bool {
		promise, err := shedder.Allow()
		if err != nil {
			return false
		}
		if work() {
			promise.Pass()
		} else {
			promise.Fail()
		}
		return true
	}}, nil
}

func newFailsafe() (Limiter, error) {
	adaptive := adaptivelimiter.NewWithDefaults[any]()
	return Peer{limit: adaptive.Limit, Do: func(_ context.Context, work func() bool) bool {
		permit, ok := adaptive.TryAcquirePermit()
		if ok {
			finishFailsafe(permit, work())
		}
		return ok
	}}, nil
}

func newFailsafeQueued() (Limiter, error) {
	adaptive := adaptivelimiter.NewBuilder[any]().WithQueueing(2, 3).Build()
	return Peer{limit: adaptive.Limit, Do: func(ctx context.Context, work func() bool) bool {
		permit, err := adaptive.AcquirePermit(ctx)
		if err == nil {
			finishFailsafe(permit, work())
		}
		return err == nil
	}}, nil
}

func finishFailsafe(permit adaptivelimiter.Permit, succeeded bool) {
	if succeeded {
		permit.Record()
	} else {
		permit.Drop()
	}
}

func newVegas() (Limiter, error) {
	return newNetflix(limit.NewDefaultVegasLimit("bench", limit.NoopLimitLogger{}, core.EmptyMetricRegistryInstance))
}

func newGradient2() (Limiter, error) {
	return newNetflix(limit.NewDefaultGradient2Limit("bench", limit.NoopLimitLogger{}, core.EmptyMetricRegistryInstance))
}

// newNetflix uses the windows of the library's NewDefaultLimiterWithDefaults, which takes no law.
func newNetflix(law core.Limit) (Limiter, error) {
	const window, shortestSample, samples, firstLimit = int64(time.Second), int64(100 * time.Microsecond), 100, 20
	adaptive, err := netflix.NewDefaultLimiter(law, window, window, shortestSample, samples,
		strategy.NewSimpleStrategy(firstLimit), limit.NoopLimitLogger{}, core.EmptyMetricRegistryInstance)
	if err != nil {
		return nil, err
	}
	return Peer{limit: adaptive.EstimatedLimit, Do: func(ctx context.Context, work func() bool) bool {
		listener, ok := adaptive.Acquire(ctx)
		if !ok {
			return false
		}
		if work() {
			listener.OnSuccess()
		} else {
			listener.OnDropped()
		}
		return true
	}}, nil
}
