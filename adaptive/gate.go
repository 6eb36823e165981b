package adaptive

import (
	"hash/maphash"
	"math"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/headroom/headroom/admit"
)

// System is what the gate reads of the machine. Both methods must be quick.
type System interface {
	// Signals returns the latest readings.
	Signals() admit.Signals
	// Backlog returns the runnable goroutines for each of GOMAXPROCS, read
	// now, or 0 if unknown. The gate calls it at most every 2 ms.
	Backlog() float64
}

// Config sets up a gate. Only Settings.Algorithm is needed.
type Config struct {
	Settings
	// System shows the gate the queue in Go's scheduler. Default: none.
	System System
	// Publish gets each event, under the gate's lock: it must not block or call the gate.
	Publish func(admit.Event)
	// Clock defaults to the system's.
	Clock Clock
}

// Gate caps the routes that are queueing. It is safe for concurrent use and has no goroutine.
type Gate struct {
	clock    Clock
	system   System
	publish  func(admit.Event)
	routes   routeTable
	yielding atomic.Bool
	closed   chan struct{}

	mu sync.Mutex
	// born is the time of the first request.
	now, born float64
	trouble   trouble
	wallClock wallClock
	settings  Settings
	lawType   reflect.Type
	shadow    bool
	// rest holds the routes in no other group. Its only cap is MaxLimit.
	rest      *group
	groups    []*group
	agenda    agenda
	suspicion sharedSuspicion
	// usualSpread is the typical spread of a route's latency.
	usualSpread   float64
	firstRequests firstRequests
	scheduler     schedulerWatch
	thinning      thinning
	tenants       tenantTable
	counts        counts
	learnt        learntCapacities
	// decided are the waiters to wake once the lock is released.
	decided   []*Slot
	stopTimer func() bool
	onTimer   func()
}

// New returns a gate with no cap in force.
func New(config Config) (*Gate, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	g := &Gate{clock: config.Clock, system: config.System, publish: config.Publish, closed: make(chan struct{}), usualSpread: priorSpread}
	if g.clock == nil {
		g.clock = systemClock{time.Now()}
	}
	g.routes.seed, g.tenants.seed = maphash.MakeSeed(), maphash.MakeSeed()
	for _, reason := range [...]string{
		"configured", "congestion", "drops", "latency_target", "merged", "mode", "probe",
		"queueing", "recovered", "room", "slower", "unused", "workers",
	} { // listed at zero, so that a rate over a metric sees the first change
		g.counts.limitChanges = append(g.counts.limitChanges, admit.ReasonCount{Reason: reason})
	}
	g.rest = &group{gate: g, name: "all", index: -1, limit: math.Inf(1), ceiling: math.Inf(1)}
	g.onTimer = func() {
		g.lock()
		defer g.unlock()
		g.stopTimer = nil
	}
	return g, g.Configure(config.Settings)
}

// Configure replaces the settings. Caps and baselines are kept.
func (g *Gate) Configure(settings Settings) error {
	if err := settings.Validate(); err != nil {
		return err
	}
	g.lock()
	defer g.unlock()
	// Functions cannot be compared, but the laws that they make can.
	lawType := reflect.TypeOf(settings.Algorithm())
	newLaw, newTarget := lawType != g.lawType, settings.LatencyTarget != g.settings.LatencyTarget
	g.settings, g.lawType = settings, lawType
	g.rest.period.restart(g.now)
	g.rest.setOverloaded(g.rest.overloaded() && settings.MaxLimit > 0)
	g.rest.setLimit(math.Inf(1), "configured", "the maximum was set")
	for _, grp := range g.groups {
		if newLaw {
			grp.law = settings.Algorithm()
		}
		if newTarget {
			grp.ceiling = math.Inf(1)
		}
		grp.setLimit(grp.limit, "configured", "its bounds were set")
	}
	for _, r := range g.routes.all {
		r.timeAll()
	}
	return nil
}

// SetShadow has the gate count what it would refuse and admit everything, or enforce again.
func (g *Gate) SetShadow(shadow bool) {
	g.lock()
	defer g.unlock()
	if g.shadow == shadow {
		return
	}
	g.shadow = shadow
	for _, grp := range slices.Clone(g.groups) {
		if !grp.workers {
			grp.lift("mode", "the mode changed")
		}
	}
}

// Close refuses the requests that wait. Later ones are admitted without waiting.
func (g *Gate) Close() {
	g.lock()
	defer g.unlock()
	if g.isClosed() {
		return
	}
	close(g.closed)
	for _, grp := range append([]*group{g.rest}, g.groups...) {
		for _, s := range grp.queue.waiters() {
			grp.turnAway(s, admit.ReasonClosed)
		}
	}
	if g.stopTimer != nil {
		g.stopTimer()
	}
}

// Closed returns a channel that Close closes.
func (g *Gate) Closed() <-chan struct{} { return g.closed }

func (g *Gate) isClosed() bool {
	select {
	case <-g.closed:
		return true
	default:
		return false
	}
}

// lock also brings the state up to the present.
func (g *Gate) lock() {
	g.mu.Lock()
	g.now = max(g.now, g.readClock())
	g.watchScheduler()
	for len(g.agenda) > 0 && g.agenda[0].due <= g.now {
		g.attend(g.agenda[0])
	}
}

// unlock lets each group act on what has changed, then wakes the waiters that were decided.
func (g *Gate) unlock() {
	// A step may found or lift groups. One that is skipped steps at the next unlock.
	for i := 0; i < len(g.groups); i++ {
		g.groups[i].step()
	}
	g.rest.stepFixed()
	interval := g.rest.serve()
	for _, grp := range g.groups {
		interval = min(interval, grp.serve())
	}
	if g.stopTimer == nil && !math.IsInf(interval, 1) {
		g.stopTimer = g.clock.After(duration(interval), g.onTimer)
	}
	var buffer [4]*Slot
	decided := append(buffer[:0], g.decided...)
	clear(g.decided)
	g.decided = g.decided[:0]
	g.mu.Unlock()
	for _, s := range decided {
		s.notify(s.verdict())
	}
}
