package systemguard

import (
	"cmp"
	"time"

	"github.com/headroom/headroom/admit"
)

// noMemoryLimit is below the placeholder, near 2^63, that cgroup v1 shows for no limit.
const noMemoryLimit = 1 << 60

// memoryMeter reads how much memory is in use, and how much of that must stay.
type memoryMeter struct {
	machine *machine
	group   cgroup

	// limit is the container's, in bytes, or 0. It is set level groups above the process's own.
	limit float64
	level int

	hostTotal, hostAvailable float64
	hostRead                 time.Time

	resting, lately recentLow
	previous        memoryPressure
}

func (m *memoryMeter) readLimits(now time.Time) {
	if now.Sub(m.hostRead) >= m.machine.hostMemoryPeriod {
		m.readHost(now)
	}
	name := "memory.limit_in_bytes"
	if m.group.v2 {
		name = "memory.max"
	}
	m.limit, m.level = m.group.tightest(cmp.Or(m.hostTotal, noMemoryLimit), func(directory string) admit.Reading {
		return parseCount(readText(m.machine.files, directory, name))
	})
}

func (m *memoryMeter) readHost(now time.Time) {
	m.hostTotal, m.hostAvailable = m.machine.memory()
	m.hostRead = now
}

// read returns the share in use, and the pressure under a ceiling as Ceilings.Memory gives it.
func (m *memoryMeter) read(ceiling float64, now time.Time) (admit.Reading, memoryPressure) {
	if m.limit == 0 && ceiling == 0 {
		// Nothing is refused by it, so the reading of readLimits is fresh enough.
		return share(m.hostInUse(), m.hostTotal), memoryPressure{}
	}
	heap := m.machine.heap()
	limit, inUse, pinned := m.readUsage(now)
	if !inUse.Known {
		return admit.Reading{}, memoryPressure{}
	}
	pressure := memoryPressure{
		contained: m.limit > 0,
		atMost:    max(pinned-heap.idle, 0) / limit,
		retained:  max(pinned-heap.idle-heap.unproven, 0) / limit,
	}
	pressure.resting = m.resting.add(pressure.retained, now, restingPeriod)
	pressure.growth = pressure.retained - m.lately.add(pressure.retained, now, growthPeriod)
	pressure.setCeiling(ceiling)
	if pressure.ceiling > 0 && m.previous.ceiling > 0 {
		// Look again soon if four more steps like the last would reach the first
		// threshold, or if it is near already.
		step := max(pressure.atMost-m.previous.atMost, 0)
		pressure.urgent = pressure.atMost+2*pressure.lead()+max(4*step, 1-pressure.ceiling) >= pressure.threshold(admit.Sheddable)
	}
	m.previous = pressure
	return share(inUse, limit), pressure
}

// readUsage returns bytes. inUse leaves out inactive file cache, as kubectl top
// does; pinned leaves out all that the kernel would drop before it kills.
func (m *memoryMeter) readUsage(now time.Time) (limit float64, inUse admit.Reading, pinned float64) {
	if m.limit == 0 {
		if m.machine.hostMemoryPeriod == 0 {
			m.readHost(now)
		}
		inUse = m.hostInUse()
		return m.hostTotal, inUse, inUse.Value
	}
	files, directory := m.machine.files, m.group.directories[m.level]
	stat := readText(files, directory, "memory.stat")
	var usage, inactive admit.Reading
	var reclaimable float64
	if m.group.v2 {
		usage, inactive = parseCount(readText(files, directory, "memory.current")), statCount(stat, "inactive_file")
		reclaimable = statCount(stat, "active_file").Value + statCount(stat, "slab_reclaimable").Value
	} else {
		usage, inactive = parseCount(readText(files, directory, "memory.usage_in_bytes")), statCount(stat, "total_inactive_file")
		// v1 does not say which of the kernel's memory is cache, and most of it can be.
		reclaimable = statCount(stat, "total_active_file").Value + parseCount(readText(files, directory, "memory.kmem.usage_in_bytes")).Value
	}
	if !usage.Known || !inactive.Known {
		return m.limit, admit.Reading{}, 0
	}
	inUse = admit.Known(max(usage.Value-inactive.Value, 0))
	return m.limit, inUse, inUse.Value - reclaimable
}

func (m *memoryMeter) hostInUse() admit.Reading {
	if m.hostTotal == 0 {
		return admit.Reading{}
	}
	return admit.Known(max(m.hostTotal-m.hostAvailable, 0))
}
