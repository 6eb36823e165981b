package systemguard

import (
	"cmp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/headroom/headroom/admit"
)

// cpuSamples is how many sample periods a CPU reading spans. The kernel counts
// in 10 ms ticks and throttles in 100 ms periods, so fewer would be noise.
const cpuSamples = 3

// cpuMeter turns counters of CPU time into shares.
type cpuMeter struct {
	machine *machine
	groups  cgroups

	limits cpuLimits
	// allowed holds the names of the CPUs in limits.allowedList.
	allowed map[string]bool
	earlier []cpuCounters // oldest first
}

type cpuLimits struct {
	// quota is in cores, or 0 if none is tighter than the allowed CPUs.
	quota float64
	// level is how many groups above the process's own the quota is set.
	level       int
	allowedList string
}

// cpuCounters are running totals, in seconds.
type cpuCounters struct {
	time                        time.Time
	own, group, throttled, busy admit.Reading
	total                       float64
}

func (c *cpuMeter) readLimits() {
	limits := cpuLimits{allowedList: statField(readText(c.machine.files, "proc/self/status"), "Cpus_allowed_list:")}
	if limits.allowedList != c.limits.allowedList {
		c.allowed = parseCPUList(limits.allowedList)
	}
	limits.quota, limits.level = c.groups.cpu.tightest(c.allowedCount(), c.readQuota)
	if limits != c.limits {
		// Other counters apply from now on.
		c.limits, c.earlier = limits, nil
	}
}

func (c *cpuMeter) allowedCount() float64 { return float64(cmp.Or(len(c.allowed), runtime.NumCPU())) }

func (c *cpuMeter) readQuota(directory string) admit.Reading {
	var quota, period string
	if files := c.machine.files; c.groups.cpu.v2 {
		quota, period, _ = strings.Cut(readText(files, directory, "cpu.max"), " ")
	} else {
		quota, period = readText(files, directory, "cpu.cfs_quota_us"), readText(files, directory, "cpu.cfs_period_us")
	}
	return divide(parseCount(quota), parseCount(period).Value)
}

// read returns the shares that admit.Signals describes.
func (c *cpuMeter) read(now time.Time) (all, own, throttled admit.Reading) {
	last := c.readCounters(now)
	c.earlier = append(c.earlier, last)
	if len(c.earlier) > cpuSamples+1 {
		c.earlier = slices.Delete(c.earlier, 0, 1)
	}
	first := c.earlier[0]
	elapsed, cores := now.Sub(first.time).Seconds(), cmp.Or(c.limits.quota, c.allowedCount())
	ownTime := growth(first.own, last.own)
	own = share(ownTime, elapsed*min(cores, float64(runtime.GOMAXPROCS(0))))
	if c.limits.quota == 0 {
		return share(growth(first.busy, last.busy), last.total-first.total), own, admit.Reading{}
	}
	return share(growth(first.group, last.group), elapsed*cores), own, share(growth(first.throttled, last.throttled), elapsed)
}

func (c *cpuMeter) readCounters(now time.Time) cpuCounters {
	counters := cpuCounters{time: now, own: c.machine.ownCPU()}
	if c.limits.quota == 0 {
		counters.busy, counters.total = c.readAllowedCores()
		return counters
	}
	files, cpu, accounts, level := c.machine.files, c.groups.cpu, c.groups.cpuacct, c.limits.level
	stat := readText(files, cpu.directories[level], "cpu.stat")
	if cpu.v2 {
		counters.group, counters.throttled = divide(statCount(stat, "usage_usec"), 1e6), divide(statCount(stat, "throttled_usec"), 1e6)
		return counters
	}
	counters.throttled = divide(statCount(stat, "throttled_time"), 1e9)
	if !accounts.v2 && accounts.name == cpu.name && level < len(accounts.directories) {
		counters.group = divide(parseCount(readText(files, accounts.directories[level], "cpuacct.usage")), 1e9)
	} else {
		// The accounting group holds other processes than the quota's, perhaps the whole host.
		counters.group = counters.own
	}
	return counters
}

func (c *cpuMeter) readAllowedCores() (busy admit.Reading, total float64) {
	cores := c.machine.cores()
	// A container whose /proc is virtualised lists only its own CPUs, renumbered.
	all := len(c.allowed) == 0 || len(cores) <= len(c.allowed)
	for _, core := range cores {
		if all || c.allowed[core.name] {
			busy, total = admit.Known(busy.Value+core.busy), total+core.total
		}
	}
	return busy, total
}

// parseCPUList reads a list such as "0-3,8" into the names "cpu0" to "cpu3" and "cpu8".
func parseCPUList(list string) map[string]bool {
	names := map[string]bool{}
	for span := range strings.SplitSeq(list, ",") {
		from, to, _ := strings.Cut(span, "-")
		first, err := strconv.ParseUint(from, 10, 16)
		last, errLast := strconv.ParseUint(cmp.Or(to, from), 10, 16)
		if err != nil || errLast != nil {
			return nil
		}
		for cpu := first; cpu <= last; cpu++ {
			names["cpu"+strconv.FormatUint(cpu, 10)] = true
		}
	}
	return names
}
