package systemguard

import (
	"syscall"

	"github.com/headroom/headroom/admit"
)

func processCPUSeconds() admit.Reading {
	var created, exited, kernel, user syscall.Filetime
	process, err := syscall.GetCurrentProcess()
	if err != nil || syscall.GetProcessTimes(process, &created, &exited, &kernel, &user) != nil {
		return admit.Reading{}
	}
	// These are spans in units of 100 ns; Filetime.Nanoseconds would take them for dates.
	seconds := func(t syscall.Filetime) float64 {
		return float64(uint64(t.HighDateTime)<<32|uint64(t.LowDateTime)) / 1e7
	}
	return admit.Known(seconds(kernel) + seconds(user))
}
