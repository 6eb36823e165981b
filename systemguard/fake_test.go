package systemguard

import (
	"context"
	"fmt"
	"io/fs"
	"math"
	"sync"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/headroom/headroom/admit"
)

const gib = 1 << 30

// fake is a host of 64 cores and 128 GiB whose files and counters a test sets.
type fake struct {
	mu          sync.Mutex
	files       map[string]func() string
	began       time.Time
	coreBusy    func(core int) float64
	available   float64
	load        admit.Reading
	ownRate     float64
	heap        heap
	onCollect   func()
	collections int
	events      []admit.Event
}

func newFake() *fake {
	f := &fake{files: map[string]func() string{}, began: time.Now(), available: 120 * gib, coreBusy: func(int) float64 { return 0 }}
	f.write("proc/self/status", "Name:\tservice\nCpus_allowed:\tffffffff,ffffffff\nCpus_allowed_list:\t0-63\n")
	return f
}

const (
	ownV2    = "sys/fs/cgroup/pod/app/"
	parentV2 = "sys/fs/cgroup/pod/"
	cpuV1    = "sys/fs/cgroup/cpu,cpuacct/"
	memoryV1 = "sys/fs/cgroup/memory/"
)

func newV2() *fake {
	f := newFake()
	f.write("proc/self/cgroup", "0::/pod/app\n")
	f.write("proc/self/mountinfo", "20 1 8:1 / / rw - ext4 /dev/sda1 rw\n30 20 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n")
	return f
}

// newV1 is a Docker container on a hybrid host: it sees its own groups as the mounts' roots.
func newV1() *fake {
	f := newFake()
	f.write("proc/self/cgroup", "5:cpuset:/other\n4:memory:/docker/c1\n3:cpu,cpuacct:/docker/c1\n0::/\n")
	f.write("proc/self/mountinfo", `30 20 0:26 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw
31 20 0:27 /other /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset
32 20 0:28 /docker/c1 /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct
33 20 0:29 /docker/c1 /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory
`)
	return f
}

func (f *fake) Open(name string) (fs.File, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	content := f.files[name]
	if content == nil {
		return nil, fs.ErrNotExist
	}
	return fstest.MapFS{name: {Data: []byte(content())}}.Open(name)
}

func (f *fake) change(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

func (f *fake) write(name, content string) {
	f.change(func() { f.files[name] = func() string { return content } })
}

// count makes a file of counters that grow by rates a second from a large start.
func (f *fake) count(name, format string, rates ...float64) {
	f.change(func() {
		f.files[name] = func() string {
			var counts []any
			for _, rate := range rates {
				counts = append(counts, int64(1e12+rate*time.Since(f.began).Seconds()))
			}
			return fmt.Sprintf(format, counts...)
		}
	})
}

// start runs a monitor on the fake and lets it sample for a second.
func (f *fake) start(t *testing.T, ceilings Ceilings) *Monitor {
	t.Helper()
	publish := func(event admit.Event) { f.change(func() { f.events = append(f.events, event) }) }
	m, err := start(Config{Ceilings: ceilings, Publish: publish}, machine{
		files: f,
		cores: func() (cores []coreTime) {
			f.change(func() {
				elapsed := time.Since(f.began).Seconds()
				for core := 0; f.coreBusy != nil && core < 64; core++ {
					cores = append(cores, coreTime{fmt.Sprint("cpu", core), f.coreBusy(core) * elapsed, elapsed})
				}
			})
			return cores
		},
		memory: func() (total, available float64) {
			f.change(func() { available = f.available })
			return 128 * gib, available
		},
		load:   func() (load admit.Reading) { f.change(func() { load = f.load }); return load },
		ownCPU: func() admit.Reading { return admit.Known(f.ownRate * time.Since(f.began).Seconds()) },
		heap:   func() (h heap) { f.change(func() { h = f.heap }); return h },
		collect: func() {
			time.Sleep(50 * time.Millisecond)
			f.change(func() {
				f.collections++
				if f.onCollect != nil {
					f.onCollect()
				}
			})
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(m.Close)
	pass(time.Second)
	return m
}

func pass(duration time.Duration) {
	time.Sleep(duration)
	synctest.Wait()
}

// ask puts one request to the monitor as a Guard does, and returns its admission or the refusing signal.
func ask(m *Monitor, priority admit.Priority) (*admit.Admission, string) {
	admission := &admit.Admission{Request: admit.Request{Priority: priority}}
	if m.Armed() {
		if refusal := m.Check(context.Background(), admission); refusal != nil {
			admission.Refund()
			return nil, refusal.Rule
		}
	}
	return admission, ""
}

// wantRefused checks the signals that refuse a sheddable, a normal and a critical request.
func wantRefused(t *testing.T, m *Monitor, want ...string) {
	t.Helper()
	for i, priority := range []admit.Priority{admit.Sheddable, admit.Normal, admit.Critical} {
		admission, got := ask(m, priority)
		if admission != nil {
			admission.Refund()
		}
		if got != append(want, "", "", "")[i] {
			t.Errorf("%v request: refused by %q; want, lowest priority first, %q", priority, got, want)
		}
	}
}

func wantReading(t *testing.T, name string, got admit.Reading, want float64) {
	t.Helper()
	if !got.Known || !(math.Abs(got.Value-want) < 0.005) {
		t.Errorf("%s is %+v, want %v", name, got, want)
	}
}

func wantUnknown(t *testing.T, name string, got admit.Reading) {
	t.Helper()
	if got != (admit.Reading{}) {
		t.Errorf("%s is %+v, want unknown", name, got)
	}
}

func inBubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}
