package systemguard

import (
	"io/fs"
	"os"
	"runtime"
	"time"

	"github.com/shirou/gopsutil/v3/cpu"
	"github.com/shirou/gopsutil/v3/load"
	"github.com/shirou/gopsutil/v3/mem"

	"github.com/headroom/headroom/admit"
)

// machine is everything that a monitor reads from outside itself.
type machine struct {
	files fs.FS
	// cores returns the times of each CPU by its name, such as "cpu0", or nothing if unknown.
	cores func() []coreTime
	// memory returns the host's bytes, or zeros if unknown.
	memory func() (total, available float64)
	load   func() admit.Reading
	// ownCPU returns the CPU-seconds that this process has used.
	ownCPU  func() admit.Reading
	heap    func() heap
	collect func()
	// hostMemoryPeriod is how often memory may be called.
	hostMemoryPeriod time.Duration
}

// coreTime is the seconds that one CPU has spent working, and in all.
type coreTime struct {
	name        string
	busy, total float64
}

func thisMachine() machine {
	m := machine{
		files: os.DirFS("/"), cores: hostCores, memory: hostMemory, load: hostLoad,
		ownCPU: processCPUSeconds, heap: readHeap, collect: runtime.GC,
	}
	if runtime.GOOS == "darwin" {
		// Without cgo, gopsutil runs a program for each reading.
		m.hostMemoryPeriod = 10 * time.Second
	}
	return m
}

func hostCores() []coreTime {
	times, err := cpu.Times(true)
	if err != nil {
		return nil
	}
	cores := make([]coreTime, len(times))
	for i, t := range times {
		// User and Nice already hold the time given to guests.
		busy := t.User + t.Nice + t.System + t.Softirq + t.Steal
		if runtime.GOOS != "windows" { // where System holds it already
			busy += t.Irq
		}
		cores[i] = coreTime{t.CPU, busy, busy + t.Idle + t.Iowait}
	}
	return cores
}

func hostMemory() (total, available float64) {
	memory, err := mem.VirtualMemory()
	if err != nil {
		return 0, 0
	}
	return float64(memory.Total), float64(memory.Available)
}

func hostLoad() admit.Reading {
	// Windows has no load average. gopsutil imitates one with a goroutine that never ends.
	if runtime.GOOS == "windows" {
		return admit.Reading{}
	}
	average, err := load.Avg()
	if err != nil {
		return admit.Reading{}
	}
	return admit.Known(average.Load1)
}
