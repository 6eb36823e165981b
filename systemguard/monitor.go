// Package systemguard reads the CPU, memory and scheduler that a process really
// has, and holds requests to ceilings on them.
//
// Shares are of the container's limits (cgroup v1 or v2) where there are any:
// 0.45 CPU-seconds a second under a quota of half a core is 0.9, however large
// the host. A signal that cannot be read is unknown and refuses nothing.
//
// With no ceiling set, a Monitor only feeds the adaptive gate and sheds before
// the container would be killed for memory.
package systemguard

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/headroom/headroom/admit"
)

const (
	// samplePeriod is a whole number of the kernel's default quota periods, so
	// that throttling does not beat against it.
	samplePeriod = 200 * time.Millisecond
	// slowPeriod is how often limits and load, which move slowly, are read.
	slowPeriod = time.Second
	// urgentPeriod is how often memory is read while it is short or growing fast.
	urgentPeriod = 20 * time.Millisecond
)

// Config sets up a Monitor. The zero value is valid.
type Config struct {
	Ceilings Ceilings
	// Publish is told when a ceiling begins and stops refusing. It must not block.
	Publish func(admit.Event)
}

// Monitor samples the signals and holds requests to the ceilings. It is an
// admit.Check, and safe for concurrent use.
type Monitor struct {
	armed   atomic.Bool
	state   atomic.Pointer[state]
	traffic traffic
	pace    pace
	alarms  alarms
	backlog backlogReader

	stop    func()
	running sync.WaitGroup

	// mu orders the writers of state, and guards the rest.
	mu       sync.Mutex
	machine  machine
	cpu      cpuMeter
	memory   memoryMeter
	history  trafficHistory
	lastSlow time.Time
}

// state is the immutable result of the latest sample.
type state struct {
	ceilings Ceilings
	signals  admit.Signals
	traffic  trafficSummary
	memory   memoryPressure
}

// New returns a running monitor. Call Close when done with it.
func New(config Config) (*Monitor, error) { return start(config, thisMachine()) }

func start(config Config, machine machine) (*Monitor, error) {
	if err := config.Ceilings.Validate(); err != nil {
		return nil, err
	}
	now := time.Now()
	stopped := make(chan struct{})
	m := &Monitor{machine: machine, stop: sync.OnceFunc(func() { close(stopped) })}
	m.traffic.epoch, m.pace.epoch, m.history.last = now, now, now
	m.alarms.publish = config.Publish
	groups := findCgroups(machine.files)
	m.cpu = cpuMeter{machine: &m.machine, groups: groups}
	m.memory = memoryMeter{machine: &m.machine, group: groups.memory}
	m.state.Store(&state{ceilings: config.Ceilings})
	m.update(m.sample)
	m.running.Go(func() { m.run(stopped) })
	return m, nil
}

// Close stops the monitor's goroutine. Closing twice does nothing.
func (m *Monitor) Close() {
	m.stop()
	m.running.Wait()
	// Readings would go stale, and a stale one must not refuse for ever.
	m.update(func(s *state, _ time.Time) { *s = state{} })
}

// SetCeilings replaces the ceilings, or changes nothing and returns what is wrong with them.
func (m *Monitor) SetCeilings(ceilings Ceilings) error {
	if err := ceilings.Validate(); err != nil {
		return err
	}
	m.update(func(s *state, _ time.Time) {
		if s.ceilings.Rate != ceilings.Rate {
			m.pace.reset()
		}
		s.ceilings = ceilings
		s.memory.setCeiling(ceilings.Memory)
	})
	return nil
}

// Signals returns the latest readings, which are at most 200 ms old. It takes no lock.
func (m *Monitor) Signals() admit.Signals { return m.state.Load().signals }

// Backlog returns the runnable goroutines for each of GOMAXPROCS, read now, or
// 0 if unknown. It takes the scheduler's lock, so do not call it for each request.
func (m *Monitor) Backlog() float64 { return m.backlog.read().Value }

// Armed reports whether Check could refuse a request or needs to count it.
func (m *Monitor) Armed() bool { return m.armed.Load() }

func (m *Monitor) run(stopped <-chan struct{}) {
	ticker := time.NewTicker(samplePeriod)
	defer ticker.Stop()
	// A collection of a large heap takes seconds, so it runs beside the sampling.
	collected := make(chan struct{}, 1)
	var collector collector
	for {
		var soon <-chan time.Time
		pressure := m.state.Load().memory
		if pressure.urgent {
			soon = time.After(urgentPeriod)
		}
		if pressure.inDoubt() && collector.begin(pressure, time.Now()) {
			m.running.Go(func() {
				m.machine.collect()
				collected <- struct{}{}
			})
		}
		select {
		case <-stopped:
			return
		case <-ticker.C:
			m.update(m.sample)
			m.alarms.report(m.state.Load(), time.Now())
		case <-soon:
			m.update(m.sampleMemory)
		case <-collected:
			collector.end(time.Now())
			m.update(m.sampleMemory)
		}
	}
}

func (m *Monitor) update(change func(*state, time.Time)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	next := *m.state.Load()
	change(&next, time.Now())
	m.state.Store(&next)
	m.armed.Store(next.ceilings.needTraffic() || next.ceilings.Rate > 0 || next.memory.refuses(admit.Sheddable))
}

func (m *Monitor) sample(s *state, now time.Time) {
	if now.Sub(m.lastSlow) >= slowPeriod {
		m.lastSlow = now
		m.cpu.readLimits()
		m.memory.readLimits(now)
		s.signals.Load = m.machine.load()
	}
	s.signals.CPU, s.signals.OwnCPU, s.signals.Throttled = m.cpu.read(now)
	s.signals.Backlog = m.backlog.read()
	s.traffic = m.history.advance(&m.traffic, now)
	m.sampleMemory(s, now)
}

func (m *Monitor) sampleMemory(s *state, now time.Time) {
	s.signals.Memory, s.memory = m.memory.read(s.ceilings.Memory, now)
}
