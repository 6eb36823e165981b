package rig

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/headroom/headroom/bench/internal/scenario"
	"github.com/headroom/headroom/bench/internal/work"
)

// service does the work that a scenario asks of each request.
type service struct {
	serverConfig
	dice  *work.Dice
	pools []*work.Pool
	echo  echoClient
	// start is the run's beginning, in Unix nanoseconds.
	start atomic.Int64
}

func newService(config serverConfig) *service {
	s := &service{serverConfig: config, dice: work.NewDice(config.Seed), echo: echoClient{address: config.Echo}}
	s.start.Store(time.Now().UnixNano())
	for _, slots := range config.Scenario.Phases[0].Slots {
		s.pools = append(s.pools, work.NewPool(slots))
	}
	return s
}

func (s *service) elapsed() time.Duration {
	return time.Duration(time.Now().UnixNano() - s.start.Load())
}

// over reports whether every client has gone. A drowned server then drops its backlog, to report promptly.
func (s *service) over() bool { return s.elapsed() > s.Scenario.Length()+scenario.Timeout }

// followPhases resizes the pools and starts the spinners as each phase begins.
func (s *service) followPhases() {
	var from time.Duration
	for _, phase := range s.Scenario.Phases {
		time.Sleep(from - s.elapsed())
		for i, slots := range phase.Slots {
			s.pools[i].Resize(slots)
		}
		to := from + phase.Length
		for range phase.Spinners {
			go func() {
				for s.elapsed() < to {
					s.CPU.Burn(time.Millisecond)
				}
			}()
		}
		from = to
	}
}

func (s *service) serve(ctx context.Context, kind int) error {
	if s.over() {
		return context.Canceled
	}
	class := &s.Scenario.PhaseAt(s.elapsed()).Classes[kind]
	sigma := cmp.Or(class.Sigma, scenario.DefaultSigma)
	s.CPU.Burn(class.CPU / 2)
	if class.Wait > 0 {
		time.Sleep(s.dice.LogNormal(class.Wait, sigma))
	}
	if class.Hold > 0 {
		if err := s.pools[class.Pool].Hold(ctx, s.dice.LogNormal(class.Hold, sigma)); err != nil {
			return err
		}
	}
	for range class.RoundTrips {
		if err := s.echo.roundTrip(); err != nil {
			return err
		}
	}
	s.CPU.Burn(class.CPU / 2)
	return nil
}

// routes yields each route once, with the first class that uses it.
func (s *service) routes(yield func(route string, kind int) bool) {
	classes := s.Scenario.Phases[0].Classes
	for kind, class := range classes {
		first := slices.IndexFunc(classes, func(other scenario.Class) bool { return other.Route == class.Route })
		if kind == first && !yield(class.Route, kind) {
			return
		}
	}
}

func (s *service) mux() *http.ServeMux {
	mux := http.NewServeMux()
	for route, kind := range s.routes {
		mux.HandleFunc("GET /"+route, func(w http.ResponseWriter, r *http.Request) {
			if s.serve(r.Context(), kind) != nil {
				w.WriteHeader(http.StatusGatewayTimeout)
			}
		})
	}
	if s.Scenario.Polls+s.Scenario.Uploads > 0 {
		mux.HandleFunc("GET /poll", servePoll)
		mux.HandleFunc("POST /upload", serveUpload)
	}
	return mux
}

func (s *service) description() *grpc.ServiceDesc {
	description := &grpc.ServiceDesc{ServiceName: GRPCService, Streams: []grpc.StreamDesc{floodStream(s.serveFlood)}}
	for route, kind := range s.routes {
		description.Methods = append(description.Methods,
			UnaryMethod(route, func(ctx context.Context) error { return s.serve(ctx, kind) }))
	}
	return description
}
