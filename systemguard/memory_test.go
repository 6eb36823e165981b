package systemguard

import (
	"fmt"
	"testing"
	"time"
)

// container is a v2 group with a limit of 4 GiB.
func container(used float64) *fake {
	f := newV2()
	f.write(ownV2+"memory.max", fmt.Sprintln(4*gib))
	f.write(ownV2+"memory.stat", "anon 1\ninactive_file 0\nactive_file 0\n")
	f.use(used)
	return f
}

// use sets the share of the container's limit that is in use.
func (f *fake) use(share float64) {
	f.write(ownV2+"memory.current", fmt.Sprintf("%.0f\n", share*4*gib))
}

func TestMemoryIsAShareOfTheLimit(t *testing.T) {
	inBubble(t, "v2", func(t *testing.T) {
		wantReading(t, "Memory", container(0.95).start(t, Ceilings{}).Signals().Memory, 0.95)
	})
	inBubble(t, "v1, mostly inactive cache", func(t *testing.T) {
		f := newV1()
		f.write(memoryV1+"memory.limit_in_bytes", fmt.Sprintln(4*gib))
		f.write(memoryV1+"memory.usage_in_bytes", fmt.Sprintln(39*gib/10))
		f.write(memoryV1+"memory.stat", fmt.Sprintf("inactive_file 1\ntotal_inactive_file %d\n", 3*gib))
		m := f.start(t, Ceilings{Memory: 0.5})
		wantReading(t, "Memory", m.Signals().Memory, 0.225)
		wantRefused(t, m)
	})
	inBubble(t, "a tighter parent", func(t *testing.T) {
		f := container(0.1)
		f.write(parentV2+"memory.max", fmt.Sprintln(2*gib))
		f.write(parentV2+"memory.current", fmt.Sprintln(1*gib))
		f.write(parentV2+"memory.stat", "inactive_file 0\n")
		wantReading(t, "Memory", f.start(t, Ceilings{}).Signals().Memory, 0.5)
	})
	inBubble(t, "no usage file", func(t *testing.T) {
		f := container(0.99)
		delete(f.files, ownV2+"memory.current")
		m := f.start(t, Ceilings{Memory: 0.1})
		wantUnknown(t, "Memory", m.Signals().Memory)
		wantRefused(t, m)
	})
}

func TestMemoryWithoutALimitIsTheHostsAndHasNoDefaultCeiling(t *testing.T) {
	for name, f := range map[string]func() *fake{"v2": newV2, "v1": newV1} {
		inBubble(t, name, func(t *testing.T) {
			f := f()
			f.write(ownV2+"memory.max", "max\n")
			f.write(memoryV1+"memory.limit_in_bytes", "9223372036854771712\n")
			m := f.start(t, Ceilings{})
			f.change(func() { f.available = 2 * gib })
			pass(time.Second)
			wantReading(t, "Memory", m.Signals().Memory, 126.0/128)
			wantRefused(t, m)

			m.SetCeilings(Ceilings{Memory: 0.9})
			pass(samplePeriod)
			wantRefused(t, m, "memory", "memory", "memory")
		})
	}
}

func TestMemoryShedsLowerPrioritiesFirst(t *testing.T) {
	inBubble(t, "by default", func(t *testing.T) {
		f := container(0.3)
		m := f.start(t, Ceilings{})
		for _, step := range []struct {
			used    float64
			refused []string
		}{
			{0.84, nil}, {0.87, []string{"memory"}}, {0.91, []string{"memory", "memory"}},
			{0.96, []string{"memory", "memory", "memory"}}, {0.5, nil},
		} {
			f.use(step.used)
			pass(2*growthPeriod + samplePeriod)
			wantRefused(t, m, step.refused...)
			if m.Armed() != (step.refused != nil) {
				t.Errorf("at %v Armed is %v", step.used, m.Armed())
			}
		}
	})
	inBubble(t, "unless turned off", func(t *testing.T) {
		f := container(0.3)
		m := f.start(t, Ceilings{Memory: 1})
		f.use(1)
		pass(time.Second)
		wantRefused(t, m)
		if f.collections != 0 {
			t.Errorf("forced %d collections", f.collections)
		}
	})
}

func TestMemoryThatCanBeFreedRefusesNothing(t *testing.T) {
	for name, fill := range map[string]func(*fake){
		"garbage": func(f *fake) {
			f.change(func() {
				f.heap.unproven = 3 * gib
				f.onCollect = func() { f.heap = heap{idle: 3 * gib} }
			})
		},
		"active file cache": func(f *fake) { f.write(ownV2+"memory.stat", fmt.Sprintf("inactive_file 0\nactive_file %d\n", 3*gib)) },
		"directory cache": func(f *fake) {
			f.write(ownV2+"memory.stat", fmt.Sprintf("inactive_file 0\nslab_reclaimable %d\n", 3*gib))
		},
	} {
		inBubble(t, name, func(t *testing.T) {
			f := container(0.2)
			m := f.start(t, Ceilings{})
			fill(f)
			f.use(0.95)
			for range 100 {
				pass(urgentPeriod)
				wantRefused(t, m)
			}
			if f.collections > 1 {
				t.Errorf("forced %d collections; one settles it", f.collections)
			}
		})
	}
}

func TestMemoryThatGrowsFastIsShedBeforeACollectionEnds(t *testing.T) {
	inBubble(t, "", func(t *testing.T) {
		f := container(0.1)
		m := f.start(t, Ceilings{})
		f.use(0.5)
		pass(samplePeriod)
		wantRefused(t, m)

		f.change(func() { f.heap.unproven = 0.32 * 4 * gib })
		f.use(0.82)
		pass(samplePeriod)
		wantRefused(t, m, "memory", "memory")

		// This time it was garbage.
		f.change(func() { f.onCollect = func() { f.heap = heap{idle: 0.32 * 4 * gib} } })
		pass(time.Second)
		wantRefused(t, m)
	})
}

func TestMemorySpikeEndsWithNoTraffic(t *testing.T) {
	inBubble(t, "", func(t *testing.T) {
		f := container(0.2)
		m := f.start(t, Ceilings{})

		// New objects fill the container, and a collection finds them alive.
		f.change(func() { f.heap.unproven, f.onCollect = 3*gib, func() { f.heap = heap{} } })
		f.use(0.96)
		pass(samplePeriod + 60*time.Millisecond)
		wantRefused(t, m, "memory", "memory", "memory")

		pass(5 * time.Second)
		f.change(func() {
			if f.collections > 11 {
				t.Errorf("forced %d collections of 50 ms in 5 s; want a tenth of the time at most", f.collections)
			}
			// They die, which only a collection can tell.
			f.onCollect = func() { f.heap = heap{idle: 3 * gib} }
		})
		pass(time.Second)
		wantRefused(t, m)
	})
}

func TestMemoryThatRequestsDoNotHoldIsNoOutage(t *testing.T) {
	inBubble(t, "a cache that fills slowly", func(t *testing.T) {
		f := container(0.7)
		m := f.start(t, Ceilings{})
		for used := 0.7; used < 0.94; used += 0.002 {
			f.use(used)
			pass(5 * time.Second)
			wantRefused(t, m)
		}
		f.use(0.99)
		pass(samplePeriod)
		wantRefused(t, m, "memory", "memory", "memory")
	})
	inBubble(t, "full from the start", func(t *testing.T) {
		wantRefused(t, container(0.95).start(t, Ceilings{}))
	})
	inBubble(t, "a step that refusing does not undo", func(t *testing.T) {
		f := container(0.2)
		m := f.start(t, Ceilings{})
		f.use(0.92)
		pass(restingPeriod)
		wantRefused(t, m, "memory", "memory")
		pass(restingPeriod)
		wantRefused(t, m)
	})
	inBubble(t, "a ceiling that was set stays put", func(t *testing.T) {
		m := container(0.92).start(t, Ceilings{Memory: 0.9})
		pass(time.Minute)
		wantRefused(t, m, "memory", "memory")
	})
}
