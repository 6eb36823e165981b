package systemguard

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

const cpuStatV2 = "usage_usec %d\nuser_usec 1\nnr_throttled 7\nthrottled_usec %d\n"

func TestCPUIsAShareOfTheQuota(t *testing.T) {
	for _, cores := range []float64{0.5, 1.25} {
		inBubble(t, fmt.Sprint("v2 ", cores), func(t *testing.T) {
			f := newV2()
			f.write(ownV2+"cpu.max", fmt.Sprintf("%.0f 100000\n", cores*1e5))
			f.count(ownV2+"cpu.stat", cpuStatV2, 0.9*cores*1e6, 0.2e6)
			f.ownRate = 0.3
			signals := f.start(t, Ceilings{}).Signals()
			wantReading(t, "CPU", signals.CPU, 0.9)
			wantReading(t, "Throttled", signals.Throttled, 0.2)
			if cores < 1 { // above one core, GOMAXPROCS may be the tighter bound
				wantReading(t, "OwnCPU", signals.OwnCPU, 0.6)
			}
		})
		inBubble(t, fmt.Sprint("v1 ", cores), func(t *testing.T) {
			f := newV1()
			f.write(cpuV1+"cpu.cfs_quota_us", fmt.Sprintf("%.0f\n", cores*1e5))
			f.write(cpuV1+"cpu.cfs_period_us", "100000\n")
			f.count(cpuV1+"cpuacct.usage", "%d\n", 0.9*cores*1e9)
			f.count(cpuV1+"cpu.stat", "nr_periods 9\nthrottled_time %d\n", 0.2e9)
			signals := f.start(t, Ceilings{}).Signals()
			wantReading(t, "CPU", signals.CPU, 0.9)
			wantReading(t, "Throttled", signals.Throttled, 0.2)
		})
	}
}

func TestCPUWithoutAQuotaIsAShareOfTheAllowedSet(t *testing.T) {
	for name, f := range map[string]func() *fake{"v2": newV2, "v1": newV1, "no cgroup": newFake} {
		inBubble(t, name, func(t *testing.T) {
			f := f()
			f.write(ownV2+"cpu.max", "max 100000\n")
			f.write(cpuV1+"cpu.cfs_quota_us", "-1\n")
			f.write(cpuV1+"cpu.cfs_period_us", "100000\n")
			f.write("proc/self/status", "Cpus_allowed_list:\t4-6,9\n")
			f.coreBusy = func(core int) float64 { return map[int]float64{0: 1, 4: 1, 5: 1, 9: 1}[core] }
			wantReading(t, "CPU", f.start(t, Ceilings{}).Signals().CPU, 0.75)
		})
	}
}

func TestCPUQuotas(t *testing.T) {
	inBubble(t, "a tighter parent wins, with its own usage", func(t *testing.T) {
		f := newV2()
		f.write(ownV2+"cpu.max", "400000 100000\n")
		f.count(ownV2+"cpu.stat", cpuStatV2, 0.5e6, 0)
		f.write(parentV2+"cpu.max", "200000 100000\n")
		f.count(parentV2+"cpu.stat", cpuStatV2, 1.6e6, 0)
		wantReading(t, "CPU", f.start(t, Ceilings{}).Signals().CPU, 0.8)
	})
	inBubble(t, "a change is noticed", func(t *testing.T) {
		f := newV2()
		f.write(ownV2+"cpu.max", "200000 100000\n")
		f.count(ownV2+"cpu.stat", cpuStatV2, 0.5e6, 0)
		m := f.start(t, Ceilings{})
		wantReading(t, "CPU", m.Signals().CPU, 0.25)
		f.write(ownV2+"cpu.max", "100000 100000\n")
		pass(2 * time.Second)
		wantReading(t, "CPU", m.Signals().CPU, 0.5)
	})
	inBubble(t, "the host's accounting is not the group's", func(t *testing.T) {
		f := newFake()
		f.write("proc/self/cgroup", "2:cpuacct:/\n1:cpu:/app\n")
		f.write("proc/self/mountinfo", "1 0 0:1 / /cg/cpu rw - cgroup cgroup rw,cpu\n2 0 0:2 / /cg/cpuacct rw - cgroup cgroup rw,cpuacct\n")
		f.write("cg/cpu/app/cpu.cfs_quota_us", "50000\n")
		f.write("cg/cpu/app/cpu.cfs_period_us", "100000\n")
		f.count("cg/cpuacct/cpuacct.usage", "%d\n", 40e9)
		f.ownRate = 0.1
		wantReading(t, "CPU", f.start(t, Ceilings{}).Signals().CPU, 0.2)
	})
}

func TestUnreadableCPUIsUnknownAndRefusesNothing(t *testing.T) {
	for name, spoil := range map[string]func(*fake){
		"missing file":    func(*fake) {},
		"empty file":      func(f *fake) { f.write(ownV2+"cpu.stat", "") },
		"not a number":    func(f *fake) { f.write(ownV2+"cpu.stat", "usage_usec NaN\n") },
		"falling counter": func(f *fake) { f.count(ownV2+"cpu.stat", cpuStatV2, -1e6, -1e6) },
		"no host times":   func(f *fake) { f.write(ownV2+"cpu.max", "50000 0\n"); f.coreBusy = nil },
	} {
		inBubble(t, name, func(t *testing.T) {
			f := newV2()
			f.write(ownV2+"cpu.max", "50000 100000\n")
			spoil(f)
			m := f.start(t, Ceilings{CPU: 0.01, Load: 0.01})
			serve(m, 1, 10*time.Millisecond, time.Second)
			wantUnknown(t, "CPU", m.Signals().CPU)
			wantUnknown(t, "Throttled", m.Signals().Throttled)
			if held, _ := hold(m, 100); len(held) != 100 {
				t.Errorf("admitted %d of 100", len(held))
			}
		})
	}
	t.Run("no time elapsed", func(t *testing.T) {
		machine, now := thisMachine(), time.Now()
		meter := cpuMeter{machine: &machine}
		for range 2 {
			_, own, _ := meter.read(now)
			wantUnknown(t, "OwnCPU", own)
		}
	})
}

func TestFindCgroup(t *testing.T) {
	for _, test := range []struct {
		name, membership, mounts string
		want                     []string
	}{
		{"namespace", "0::/\n", "1 0 0:1 / /cg rw - cgroup2 none rw\n", []string{"cg"}},
		{"colon and space", "0::/a:b\n", `1 0 0:1 / /my\040cg rw - cgroup2 none rw`, []string{"my cg/a:b", "my cg"}},
		{"another group's mount", "0::/ab/c\n", "1 0 0:1 /a /x rw - cgroup2 none rw\n2 0 0:1 /ab /y rw - cgroup2 none rw\n", []string{"y/c", "y"}},
		{"outside the namespace", "0::/../b\n", "1 0 0:1 / /cg rw - cgroup2 none rw\n", nil},
		{"nonsense", "::\n:\n", " - \n1 2 3 4 5 - \n", nil},
	} {
		if got := findCgroup(test.membership, test.mounts, "").directories; !slices.Equal(got, test.want) {
			t.Errorf("%s: found %q, want %q", test.name, got, test.want)
		}
	}
}
