// Package limiter puts Headroom and its peers behind one interface.
package limiter

import (
	"fmt"
	"net/http"
	"slices"

	"google.golang.org/grpc"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/gradient"
)

// The names that are treated apart.
const (
	None     = "none"
	Headroom = "headroom"
	Shadow   = "headroom-shadow"
	Full     = "headroom-full"
)

// The headers, or gRPC metadata, that carry a request's tenant and mark it as critical.
const (
	TenantHeader   = "X-Tenant"
	CriticalHeader = "X-Critical"
)

// Limiter protects one server. It lasts as long as its process.
type Limiter interface {
	HTTP(next http.Handler) http.Handler
	GRPC() []grpc.ServerOption
	State() State
}

// State is what a limiter shows of itself. A peer fills in Cap at most.
type State struct {
	// Cap is the sum of the caps in force, or 0.
	Cap      float64
	Snapshot headroom.Snapshot
	// Events are those since the last State.
	Events []headroom.Event
}

// Setting is what a limiter is told of its surroundings.
type Setting struct {
	// Tenants and Priorities say which of the headers a server is to read.
	Tenants, Priorities bool
	// RulesFile and RedisURL are for Full. The caller owns them, because a server ends by being killed.
	RulesFile, RedisURL string
}

// Peers returns the names of the other libraries' set-ups.
func Peers() []string {
	return []string{"kratos", "go-zero", "failsafe", "failsafe-queued", "vegas", "gradient2"}
}

// Names returns every name that New takes.
func Names() []string {
	return slices.Concat([]string{None}, Peers(), []string{Headroom, "headroom-gradient2", "headroom-vegas", Shadow, Full})
}

// New returns the named limiter.
func New(name string, setting Setting) (Limiter, error) {
	switch name {
	case None:
		return none{}, nil
	case "kratos":
		return newKratos()
	case "go-zero":
		return newGoZero()
	case "failsafe":
		return newFailsafe()
	case "failsafe-queued":
		return newFailsafeQueued()
	case "vegas":
		return newVegas()
	case "gradient2":
		return newGradient2()
	case Headroom:
		return newGuarded(setting)
	case "headroom-gradient2":
		return newGuarded(setting, headroom.WithAlgorithm(gradient.NewGradient2))
	case "headroom-vegas":
		return newGuarded(setting, headroom.WithAlgorithm(gradient.NewVegas))
	case Shadow:
		return newGuarded(setting, headroom.WithMode(headroom.Shadow))
	case Full:
		return newFull(setting)
	}
	return nil, fmt.Errorf("no limiter is named %q; choose from %v", name, Names())
}

type none struct{}

func (none) HTTP(next http.Handler) http.Handler { return next }
func (none) GRPC() []grpc.ServerOption           { return nil }
func (none) State() State                        { return State{} }
