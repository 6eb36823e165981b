package headroomgrpc

import (
	"context"
	"errors"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
)

func (s *server) stream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	ctx, method := stream.Context(), info.FullMethod
	if s.bypasses(ctx, method) {
		return s.statusError(ctx, method, handler(service, stream))
	}
	name, curious := method, false
	if service == nil {
		name, curious = s.unknown.Name("", method)
	}
	request := s.describe(ctx, method, name)
	permit, err := s.guard.Acquire(ctx, request)
	if err != nil {
		return s.turnAway(ctx, method, err)
	}
	defer permit.Finish(admit.OutcomeFailed) // in case the handler panics
	guarded := &guardedStream{ServerStream: stream, guard: s.guard, manyMessages: info.IsClientStream, usual: s.handlingTimeOf(name)}
	guarded.open(permit, request)
	defer guarded.close()
	err = handler(service, guarded)
	s.finish(ctx, method, permit, err)
	if curious && err == nil {
		s.unknown.Served("", method)
	}
	return s.statusError(ctx, method, err)
}

func (s *server) handlingTimeOf(name string) *handlingTime {
	usual, known := s.handling.Load(name)
	if !known {
		usual, _ = s.handling.LoadOrStore(name, new(handlingTime))
	}
	typed, _ := usual.(*handlingTime)
	return typed
}

// guardedStream holds a slot only while a message is being handled.
//
// When the client sends many messages, each is handled from the RecvMsg that
// returns it to the next RecvMsg, under a permit of its own from Guard.Pace.
// While Pace waits, nothing more is read, and flow control holds the client back.
// When the client sends one, it is handled until the first reply, under the
// permit that admitted the stream.
//
// Nothing shows when a handler turns from working to idling, so a slot is held
// no longer than the method's handlingTime allows.
type guardedStream struct {
	grpc.ServerStream
	ctx          context.Context
	guard        *headroom.Guard
	message      headroom.Request
	manyMessages bool
	paced        bool
	usual        *handlingTime

	// mu is needed because gRPC lets one goroutine send while another receives.
	mu    sync.Mutex
	held  headroom.Permit
	since time.Time // zero unless a message is being handled
	idle  *time.Timer
}

func (g *guardedStream) open(permit headroom.Permit, request headroom.Request) {
	request, exempt := permit.Checked(request)
	g.ctx = context.WithValue(withPriority(g.ServerStream.Context(), request.Priority), detacherKey{}, g)
	if !g.manyMessages {
		g.begin(permit, g.usual.allowance(longestFirstReply))
		return
	}
	g.message, g.paced = request, !exempt
	g.message.Priority, g.message.Cost = (request.Priority.Clamp() - 1).Clamp(), 0
	permit.Idle()
}

func (g *guardedStream) Context() context.Context { return g.ctx }

func (g *guardedStream) RecvMsg(message any) error {
	if !g.manyMessages {
		permit := g.current()
		permit.Pause()
		defer permit.Resume()
		return g.ServerStream.RecvMsg(message)
	}
	g.Detach()
	if err := g.ServerStream.RecvMsg(message); err != nil || !g.paced {
		return err
	}
	var permit headroom.Permit
	allowance := g.usual.allowance(longestMessage)
	if allowance > 0 {
		var err error
		// The only refusal is from a guard that has closed, which holds nothing back.
		if permit, err = g.guard.Pace(g.ctx, g.message); err != nil && !errors.Is(err, headroom.ErrRefused) {
			return status.FromContextError(err).Err()
		}
	}
	g.begin(permit, allowance)
	return nil
}

func (g *guardedStream) SendMsg(message any) error {
	if !g.manyMessages {
		g.Detach()
	}
	permit := g.current()
	permit.Pause()
	defer permit.Resume()
	return g.ServerStream.SendMsg(message)
}

func (g *guardedStream) current() headroom.Permit {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.held
}

// begin starts the handling of a message, which may hold its slot for allowance.
func (g *guardedStream) begin(permit headroom.Permit, allowance time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.held, g.since = permit, time.Now()
	switch {
	case allowance == 0:
		g.releaseLocked(false)
	case g.idle == nil:
		g.idle = time.AfterFunc(allowance, g.close)
	default:
		g.idle.Reset(allowance)
	}
}

// Detach ends the handling of a message, if one is being handled.
func (g *guardedStream) Detach() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.since.IsZero() {
		return
	}
	longest := longestFirstReply
	if g.manyMessages {
		longest = longestMessage
	}
	g.usual.observe(time.Since(g.since), longest)
	g.since = time.Time{}
	g.releaseLocked(true)
}

// close frees the slot of a handler that idles or has returned.
func (g *guardedStream) close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.releaseLocked(false)
}

func (g *guardedStream) releaseLocked(sample bool) {
	switch {
	case g.manyMessages && sample:
		g.held.Finish(headroom.OutcomeSuccess)
	case g.manyMessages:
		g.held.Finish(headroom.OutcomeIgnored)
	case sample:
		g.held.Detach()
	default:
		g.held.Idle()
	}
	g.held = headroom.Permit{}
	if g.idle != nil {
		g.idle.Stop()
	}
}
