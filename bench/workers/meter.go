package main

import (
	"sync"
	"time"

	"github.com/headroom/headroom/bench/internal/scenario"
)

// meter counts jobs, ends a stage after each third of them, and resizes the bottleneck.
type meter struct {
	jobs   int
	size   int
	resize func(int)
	// used is the bottleneck's working time so far.
	used func() time.Duration

	mu                  sync.Mutex
	running, done       int
	changed, stageStart time.Time
	// jobTime is the integral of running over this stage.
	jobTime, usedBefore time.Duration
	stages              []stage
}

func (m *meter) started() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.addLocked(1)
}

func (m *meter) finished() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.addLocked(-1)
	if m.done++; m.done < m.jobs*(len(m.stages)+1)/3 {
		return
	}
	available := m.changed.Sub(m.stageStart).Seconds() * float64(m.stageSize())
	used := m.used()
	m.stages = append(m.stages, stage{
		Used:        scenario.Ratio{Part: (used - m.usedBefore).Seconds(), Whole: available},
		Parallelism: m.jobTime.Seconds() / available,
	})
	m.stageStart, m.jobTime, m.usedBefore = m.changed, 0, used
	m.resize(m.stageSize())
}

func (m *meter) stageSize() int {
	if len(m.stages) == 1 {
		return max(m.size/2, 1)
	}
	return m.size
}

func (m *meter) addLocked(change int) {
	now := time.Now()
	m.jobTime += time.Duration(m.running) * now.Sub(m.changed)
	m.running, m.changed = m.running+change, now
}
