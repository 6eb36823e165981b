//go:build unix

package systemguard

import (
	"syscall"
	"time"

	"github.com/headroom/headroom/admit"
)

// processCPUSeconds asks the kernel directly: gopsutil counts in 10 ms ticks, and runs ps on macOS.
func processCPUSeconds() admit.Reading {
	var usage syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &usage) != nil {
		return admit.Reading{}
	}
	return admit.Known(time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds())
}
