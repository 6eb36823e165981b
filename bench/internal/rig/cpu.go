package rig

import (
	"os"

	"github.com/shirou/gopsutil/v3/cpu"
	"github.com/shirou/gopsutil/v3/process"

	"github.com/headroom/headroom/bench/internal/scenario"
)

// CPUShares says who used the machine during a run, as shares of all its CPU time.
type CPUShares struct {
	// Server includes any proxies. Others is everything outside the run.
	Server, Generator, Others scenario.Ratio
}

// cpuTimes is in seconds so far. A time that cannot be read stays 0.
type cpuTimes struct{ machine, idle, generator, server float64 }

func (st *stand) cpuTimes() (times cpuTimes) {
	if machine, _ := cpu.Times(false); len(machine) > 0 {
		t := machine[0]
		times.idle = t.Idle + t.Iowait
		times.machine = times.idle + t.User + t.Nice + t.System + t.Irq + t.Softirq + t.Steal
	}
	times.generator = processTime(os.Getpid())
	for _, pid := range st.pids {
		times.server += processTime(pid)
	}
	return times
}

func processTime(pid int) float64 {
	times, err := (&process.Process{Pid: int32(pid)}).Times()
	if err != nil {
		return 0
	}
	return times.User + times.System
}

func (t cpuTimes) since(before cpuTimes) CPUShares {
	share := func(seconds float64) scenario.Ratio {
		return scenario.Ratio{Part: max(seconds, 0), Whole: t.machine - before.machine}
	}
	server, generator := t.server-before.server, t.generator-before.generator
	busy := t.machine - t.idle - (before.machine - before.idle)
	return CPUShares{Server: share(server), Generator: share(generator), Others: share(busy - server - generator)}
}
