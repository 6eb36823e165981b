package adaptive

import (
	"context"
	"math"
	"runtime"

	"github.com/headroom/headroom/admit"
)

// Enter admits a request, perhaps after a wait, or returns an *admit.Refusal or
// the context's error. After nil, the caller must call Leave once.
func (g *Gate) Enter(ctx context.Context, s *Slot, request *admit.Request, manner Manner) error {
	if err := ctx.Err(); err != nil {
		g.CountRejected(request, err)
		return err
	}
	if !g.passUntimed(s, request, manner) {
		if s.wake == nil {
			wake := make(chan error, 1)
			s.wake, s.onWake = wake, func(err error) { wake <- err }
		}
		queued, err := g.arrive(ctx, s, request, manner, s.onWake)
		if queued {
			err = g.await(ctx, s)
		}
		if err != nil {
			return err
		}
	}
	if g.yielding.Load() {
		runtime.Gosched() // see schedulerWatch
	}
	return nil
}

// Offer is Enter for a caller that cannot block, such as a simulator. If it
// returns queued, notify is called once with Enter's result, perhaps before
// Offer returns. Of ctx it reads only the deadline.
func (g *Gate) Offer(ctx context.Context, s *Slot, request *admit.Request, manner Manner, notify func(error)) (queued bool, err error) {
	if g.passUntimed(s, request, manner) {
		return false, nil
	}
	return g.arrive(ctx, s, request, manner, notify)
}

// Withdraw takes a queued request out of the queue. If it returns false, the
// request was already decided and its notify is called as usual.
func (g *Gate) Withdraw(s *Slot) bool {
	g.lock()
	defer g.unlock()
	if s.stage != waiting {
		return false
	}
	s.route.group.dequeue(s)
	s.route.group.lose(s)
	s.route.counts.cancelled++
	return true
}

func (g *Gate) passUntimed(s *Slot, request *admit.Request, manner Manner) bool {
	r := g.route(request.Route)
	s.route = r
	return r.arrived.Add(1)&r.skip.Load() != 0 && manner != Worker
}

func (g *Gate) await(ctx context.Context, s *Slot) error {
	select {
	case err := <-s.wake:
		return err
	case <-ctx.Done():
		if g.Withdraw(s) {
			return ctx.Err()
		}
		return <-s.wake
	}
}

func (g *Gate) arrive(ctx context.Context, s *Slot, request *admit.Request, manner Manner, notify func(error)) (queued bool, err error) {
	deadline, hasDeadline := ctx.Deadline()
	g.lock()
	defer g.unlock()
	r := s.route
	s.timed, s.manner, s.priority, s.start = true, manner, request.Priority.Clamp(), g.now
	if manner == Worker && !r.group.workers {
		g.takeOnWorkers(r)
	}
	if r.mean == 0 && len(g.groups) > 0 {
		g.placeNewcomer(r)
	}
	s.stands = r.stride(g.now, g.thinning.count(g.now))
	g.scheduler.arrivals += s.stands
	s.tenant = g.tenants.count(request.Tenant, s.stands)
	grp := r.group
	if manner == Refusable {
		grp.period.arrivals++
	}

	switch {
	case !grp.capping():
	case g.shadow:
		if manner == Refusable && grp.wouldRefuse() {
			g.countShadowed(s, s.priority, grp.refusal(admit.ReasonOverload))
		}
	default:
		timeLeft := math.Inf(1)
		if hasDeadline && manner == Refusable {
			timeLeft = deadline.Sub(g.clock.Wall()).Seconds()
		}
		if grp.overloaded() && timeLeft < r.mean/2 {
			g.refuse(s, grp.refusal(admit.ReasonDeadline))
			return false, s.refusal
		}
		if (grp.queue.size > 0 || !grp.hasRoom(s.priority)) && !g.isClosed() {
			s.notify = notify
			grp.enqueue(s, request, timeLeft)
			return true, nil
		}
	}
	g.start(s)
	return false, nil
}

// RefuseEarly returns a refusal, and counts it, if the request would only push
// another out of an overloaded queue. Otherwise it returns nil and does nothing.
func (g *Gate) RefuseEarly(request *admit.Request) *admit.Refusal {
	r, _ := g.routes.find(request.Route)
	if r == nil || r.skip.Load() != 0 {
		return nil
	}
	g.lock()
	defer g.unlock()
	grp := r.group
	if g.shadow || !grp.capping() || !grp.impatient() || grp.hasRoom(request.Priority) || !grp.wouldBeLast(request) {
		return nil
	}
	r.arrived.Add(1)
	grp.period.arrivals++
	s := Slot{route: r}
	s.priority, s.tenant = request.Priority.Clamp(), g.tenants.count(request.Tenant, 1)
	g.refuse(&s, grp.refusal(admit.ReasonOverload))
	return s.refusal
}

// Limit returns the cap on a route, rounded up, or 0 if it has none.
func (g *Gate) Limit(route string) int {
	r, _ := g.routes.find(cleanName(route))
	g.lock()
	defer g.unlock()
	grp := g.rest
	if r != nil {
		grp = r.group
	}
	return int(math.Ceil(grp.shownLimit()))
}
