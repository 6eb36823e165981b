package limiter

import (
	"context"
	_ "embed"
	"io"
	"log/slog"
	"net/http"

	"google.golang.org/grpc"

	"github.com/headroom/headroom/console"
	"github.com/headroom/headroom/degrade"
	"github.com/headroom/headroom/quota/redisquota"
	"github.com/headroom/headroom/rules"
	"github.com/headroom/headroom/telemetry"
)

// FullRules is the text that Setting.RulesFile must hold.
//
//go:embed full.yaml
var FullRules []byte

// full is Headroom with every feature on. Each request reads the switch and
// ignores the answer, because the scenario fixes the work.
type full struct {
	guarded
	extras *degrade.Feature
}

func newFull(setting Setting) (Limiter, error) {
	base, err := newGuarded(setting)
	if err != nil {
		return nil, err
	}
	guard := base.guard
	telemetry.Log(guard, slog.New(slog.NewJSONHandler(io.Discard, nil)))
	store, err := redisquota.Open(setting.RedisURL, redisquota.WithGuard(guard))
	if err != nil {
		return nil, err
	}
	levels := degrade.New(guard)
	live, err := rules.Watch(context.Background(), guard, rules.FromFile(setting.RulesFile), rules.WithStore(store), rules.WithLevels(levels))
	if err != nil {
		return nil, err
	}
	page, err := console.New(guard, console.WithRules(live), console.WithSwitches(levels))
	if err != nil {
		return nil, err
	}
	return full{base, levels.Feature("extras", 1)}, monitor(guard, page)
}

// HTTP reads the switch outside the middleware, which finds its routes in next.
func (f full) HTTP(next http.Handler) http.Handler {
	next = f.guarded.HTTP(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.extras.On()
		next.ServeHTTP(w, r)
	})
}

func (f full) GRPC() []grpc.ServerOption {
	return append(f.guarded.GRPC(), grpc.ChainUnaryInterceptor(
		func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
			f.extras.On()
			return next(ctx, request)
		}))
}
