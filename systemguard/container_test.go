// The race detector's own memory is several times the heap, and no collection frees it.

//go:build linux && !race

package systemguard_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/internal/load"
	headroomhttp "github.com/headroom/headroom/middleware/http"
	"github.com/headroom/headroom/systemguard"
)

const (
	joinVariable = "SYSTEMGUARD_TEST_CGROUPS"
	memoryLimit  = 256 << 20
)

// TestRealCPUAndMemoryLimits runs a server with no option set on half a core and 256 MiB.
func TestRealCPUAndMemoryLimits(t *testing.T) {
	if groups := os.Getenv(joinVariable); groups != "" {
		serveIn(t, filepath.SplitList(groups))
		return
	}
	url := startServer(t, makeCgroups(t))

	t.Run("CPU", func(t *testing.T) {
		// Up to 2 ms each: more than half a core can do.
		offer(t, url+"/compute", 100, time.Second)
		got := offer(t, url+"/compute", 750, 3*time.Second)
		// A busy machine may keep the group from its quota for a while.
		for deadline := time.Now().Add(time.Minute); got.peak.CPU.Value < 0.5 && time.Now().Before(deadline); {
			got = offer(t, url+"/compute", 750, time.Second)
		}
		t.Logf("%+v", got)
		cpu, own := got.peak.CPU.Value, got.peak.OwnCPU.Value
		if cpu < 0.5 || own < 0.8*cpu || own > 1.2*cpu || !got.peak.Throttled.Known {
			t.Errorf("signals under a full quota: %+v", got.peak)
		}
	})
	t.Run("memory", func(t *testing.T) {
		// 4 MiB each, held for 2 s: three times the limit at once.
		got := offer(t, url+"/hold", 100, 3*time.Second)
		t.Logf("%+v", got)
		if got.system == 0 || got.broken > 0 || got.succeeded < 40 || got.peak.Memory.Value < 0.7 {
			t.Errorf("want refusals near the limit, successes and no broken connection: %+v", got)
		}
		for deadline := time.Now().Add(10 * time.Second); offer(t, url+"/compute", 50, 200*time.Millisecond).system > 0; {
			if time.Now().After(deadline) {
				t.Fatal("still refusing after the spike")
			}
		}
	})
	t.Run("garbage refuses nothing", func(t *testing.T) {
		// 2 MiB each, dropped at once, and collected only near the limit.
		got := offer(t, url+"/garbage", 100, 3*time.Second)
		t.Logf("%+v", got)
		if got.system > 0 || got.succeeded == 0 {
			t.Errorf("want successes and no refusal for memory: %+v", got)
		}
	})
}

// makeCgroups makes limited groups beneath this process's own, and changes no other.
func makeCgroups(t *testing.T) []string {
	own, v2 := systemguard.OwnCgroups()
	made := map[string]string{}
	for _, controller := range []string{"cpu", "cpuacct", "memory"} {
		parent := own[controller]
		if parent == "" && controller != "cpuacct" {
			t.Skipf("this process has no %s cgroup", controller)
		}
		if parent == "" || made[parent] != "" {
			continue
		}
		directory := filepath.Join(parent, fmt.Sprint("headroom-test-", os.Getpid()))
		if err := os.Mkdir(directory, 0o755); err != nil {
			t.Skipf("this machine does not let a test make a cgroup: %v", err)
		}
		made[parent] = directory
		t.Cleanup(func() {
			if err := os.Remove(directory); err != nil {
				t.Error(err)
			}
		})
	}
	cpu, memory := made[own["cpu"]], made[own["memory"]]
	limits := map[string]string{cpu + "/cpu.cfs_quota_us": "50000", memory + "/memory.limit_in_bytes": strconv.Itoa(memoryLimit)}
	if v2 {
		limits = map[string]string{cpu + "/cpu.max": "50000 100000", memory + "/memory.max": strconv.Itoa(memoryLimit)}
	}
	for file, limit := range limits {
		if err := os.WriteFile(file, []byte(limit), 0); err != nil {
			t.Skipf("this machine does not let a test limit its cgroup: %v", err)
		}
	}
	return slices.Collect(maps.Values(made))
}

func startServer(t *testing.T, groups []string) (url string) {
	server := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	server.Env = append(os.Environ(), joinVariable+"="+strings.Join(groups, string(filepath.ListSeparator)))
	server.Stderr = os.Stderr
	// The server ends when its input does, even if this process is killed.
	input, _ := server.StdinPipe()
	output, _ := server.StdoutPipe()
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		input.Close()
		if err := server.Wait(); err != nil {
			t.Errorf("the server did not stay alive: %v", err)
		}
	})
	url, _ = bufio.NewReader(output).ReadString('\n')
	if !strings.HasPrefix(url, "http://") {
		t.Skipf("this machine does not let a process join the test's cgroup: %s", url)
	}
	return strings.TrimSpace(url)
}

func serveIn(t *testing.T, groups []string) {
	for _, group := range groups {
		if err := os.WriteFile(group+"/cgroup.procs", []byte(strconv.Itoa(os.Getpid())), 0); err != nil {
			fmt.Println(err)
			return
		}
	}
	guard, err := headroom.New()
	if err != nil {
		t.Fatal(err)
	}
	defer guard.Close()
	allocate := func(size int, hold time.Duration) http.HandlerFunc {
		return func(http.ResponseWriter, *http.Request) {
			memory := make([]byte, size)
			for i := 0; i < size; i += os.Getpagesize() {
				memory[i] = 1
			}
			time.Sleep(hold)
			runtime.KeepAlive(memory)
		}
	}
	work := http.NewServeMux()
	work.HandleFunc("/garbage", func(w http.ResponseWriter, r *http.Request) {
		debug.SetMemoryLimit(memoryLimit * 92 / 100)
		debug.SetGCPercent(-1)
		allocate(2<<20, 0)(w, r)
	})
	work.Handle("/hold", allocate(4<<20, 2*time.Second))
	work.HandleFunc("/compute", func(http.ResponseWriter, *http.Request) {
		for start := time.Now(); time.Since(start) < 2*time.Millisecond; {
		}
	})
	mux := http.NewServeMux()
	mux.Handle("/", headroomhttp.Middleware(guard)(work))
	mux.HandleFunc("/snapshot", func(w http.ResponseWriter, _ *http.Request) { json.NewEncoder(w).Encode(guard.Snapshot()) })
	server := httptest.NewServer(mux)
	defer server.Close()
	fmt.Println(server.URL)
	io.Copy(io.Discard, os.Stdin)
}

type tally struct {
	succeeded, refused, broken int
	// system counts the refusals of a system ceiling.
	system   uint64
	p50, p99 time.Duration
	peak     admit.Signals
}

func offer(t *testing.T, url string, perSecond float64, duration time.Duration) (got tally) {
	request, _ := http.NewRequest(http.MethodGet, url, nil)
	sender, err := load.NewHTTP(nil, request)
	if err != nil {
		t.Fatal(err)
	}
	defer sender.Close()
	defer http.DefaultClient.CloseIdleConnections()
	look := func() (system uint64) {
		var snapshot admit.Snapshot
		reply, err := http.Get("http://" + request.Host + "/snapshot")
		if err != nil {
			t.Fatal(err)
		}
		defer reply.Body.Close()
		json.NewDecoder(reply.Body).Decode(&snapshot)
		if s := snapshot.System; s.CPU.Value > got.peak.CPU.Value {
			got.peak.CPU, got.peak.OwnCPU, got.peak.Throttled = s.CPU, s.OwnCPU, s.Throttled
		}
		got.peak.Memory = admit.Known(max(got.peak.Memory.Value, snapshot.System.Memory.Value))
		for _, count := range snapshot.Refusals {
			if count.Reason == admit.ReasonSystem {
				system += count.Count
			}
		}
		return system
	}
	before := look()

	var latencies []time.Duration
	running, finish := context.WithCancel(t.Context())
	go func() {
		defer finish()
		arrivals := load.Poisson(rand.New(rand.NewPCG(1, 2)), perSecond, 0, duration)
		load.Run(running, load.Plan{Start: time.Now(), Arrivals: arrivals, Timeout: 20 * time.Second}, sender, func(result load.Result) {
			switch result.Outcome {
			case load.Succeeded:
				latencies = append(latencies, result.Latency)
			case load.Refused:
				got.refused++
			default:
				got.broken++
			}
		})
	}()
	for running.Err() == nil {
		time.Sleep(100 * time.Millisecond)
		look()
	}
	slices.Sort(latencies)
	got.succeeded, got.p50, got.p99 = len(latencies), load.Quantile(latencies, 0.5), load.Quantile(latencies, 0.99)
	got.system = look() - before
	return got
}
