package rig

import (
	"context"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/headroom/headroom/bench/internal/child"
	"github.com/headroom/headroom/bench/internal/limiter"
	"github.com/headroom/headroom/bench/internal/scenario"
	"github.com/headroom/headroom/bench/internal/work"
	"github.com/headroom/headroom/internal/load"
)

// stand is a running server and the senders that reach it.
type stand struct {
	server *child.Process
	// address is the server's own, and front the one that clients use.
	address, front string
	// pids are the server, and its proxies or Redis.
	pids     []int
	senders  []load.Sender
	dice     *work.Dice
	cleanUps []func()
}

func (r Rig) setUp(ctx context.Context, s scenario.Scenario, limiterName string, seed uint64) (*stand, error) {
	st := &stand{dice: work.NewDice(seed)}
	config := serverConfig{Scenario: s, Limiter: limiterName, Seed: seed, CPU: r.CPU}
	if limiterName == Proxy {
		config.Limiter = limiter.None
	}
	var err error
	if limiterName == limiter.Full {
		config.Setting, err = st.provideForFull(ctx)
	}
	if err == nil {
		err = st.startServer(ctx, config)
	}
	if err == nil && limiterName == Proxy {
		err = st.connectThroughProxies(ctx, s, r.Headroom)
	} else if err == nil {
		err = st.connect(ctx, s, st.address)
	}
	if err != nil {
		st.tearDown()
		return nil, err
	}
	return st, nil
}

func (st *stand) startServer(ctx context.Context, config serverConfig) error {
	echo, err := net.Listen("tcp", Loopback)
	if err != nil {
		return err
	}
	st.cleanUps = append(st.cleanUps, func() { _ = echo.Close() })
	go serveEcho(echo, st.dice)
	config.Echo = echo.Addr().String()
	if st.server, err = child.Start(ctx); err != nil {
		return err
	}
	st.own(st.server)
	return st.server.Ask(config, &st.address)
}

func (st *stand) own(process *child.Process) {
	st.pids, st.cleanUps = append(st.pids, process.PID()), append(st.cleanUps, process.Stop)
}

func (st *stand) connect(ctx context.Context, s scenario.Scenario, address string) (err error) {
	st.front = address
	var sender interface {
		load.Sender
		Close()
	}
	if s.GRPC {
		sender, err = newGRPCSender(ctx, address, s.Phases[0].Classes)
	} else {
		sender, err = newHTTPSender(address, s.Phases[0].Classes)
	}
	if err == nil {
		st.senders, st.cleanUps = append(st.senders, sender), append(st.cleanUps, sender.Close)
	}
	return err
}

func newHTTPSender(address string, classes []scenario.Class) (*load.HTTP, error) {
	requests := make([]*http.Request, len(classes))
	for i, class := range classes {
		request, err := http.NewRequest(http.MethodGet, "http://"+address+"/"+class.Route, nil)
		if err != nil {
			return nil, err
		}
		if class.Tenant != "" {
			request.Header.Set(limiter.TenantHeader, class.Tenant)
		}
		if class.Critical {
			request.Header.Set(limiter.CriticalHeader, "yes")
		}
		requests[i] = request
	}
	return load.NewHTTP(nil, requests...)
}

// begin agrees on the run's start with the server.
func (st *stand) begin() (time.Time, error) {
	start := time.Now().Add(50 * time.Millisecond)
	return start, st.server.Encode(start)
}

// Send picks one of a fleet's proxies at random.
func (st *stand) Send(call load.Call) { st.senders[st.dice.Pick(len(st.senders))].Send(call) }

func (st *stand) tearDown() {
	for _, cleanUp := range slices.Backward(st.cleanUps) {
		cleanUp()
	}
}
