package redisquota_test

import (
	"bytes"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/internal/redistest"
	"github.com/headroom/headroom/quota"
	"github.com/headroom/headroom/quota/redisquota"
)

func TestStartsWhileRedisIsDown(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	server.Kill()
	guard := must(headroom.New())
	defer guard.Close()
	store := redistest.Open(t, server.URL, redisquota.WithGuard(guard))
	for policy, want := range map[quota.Failure]int{quota.LocalShare: 10, quota.AllowAll: 30, quota.RefuseAll: 0} {
		expectAllowed(t, limiterOn(t, store, quota.Config{Rate: perYear(10), OnFailure: policy}), "", 30, want)
	}
	if state := guard.Snapshot().Rules.Stores[0]; state.Name != server.URL || state.DownSince.IsZero() || !strings.Contains(state.Error, "refused") {
		t.Errorf("got %+v", state)
	}

	server.Restart()
	redistest.Await(t, "recovery", func() bool { return up(store) })
	var changes []string
	for _, event := range guard.Snapshot().Events {
		if event.Kind == admit.EventStore {
			changes = append(changes, event.New)
		}
	}
	if !slices.Equal(changes, []string{"down", "up"}) {
		t.Errorf("the events were %v", changes)
	}

	limiter := limiterOn(t, store, quota.Config{Rate: perYear(10)})
	expectAllowed(t, limiter, "", 4, 4)
	store.Close()
	expectAllowed(t, limiter, "", 30, 6)
}

func TestSharedCountingResumes(t *testing.T) {
	t.Parallel()
	// Each returns a URL, how to break what is behind it, and how to mend it.
	for name, start := range map[string]func(*testing.T) (string, func(), func()){
		"killed": func(t *testing.T) (string, func(), func()) {
			server := redistest.Start(t)
			return server.URL, server.Kill, server.Restart
		},
		"frozen": func(t *testing.T) (string, func(), func()) {
			server := redistest.Start(t)
			return server.URL, server.Freeze, server.Thaw
		},
		"out of memory": func(t *testing.T) (string, func(), func()) {
			server := redistest.Start(t)
			return server.URL, func() { server.Do("CONFIG", "SET", "maxmemory", 1) }, func() { server.Do("CONFIG", "SET", "maxmemory", 0) }
		},
		"cluster frozen": func(t *testing.T) (string, func(), func()) {
			cluster := redistest.StartCluster(t)
			each := func(act func(*redistest.Server)) func() {
				return func() {
					for _, node := range cluster.Nodes {
						act(node)
					}
				}
			}
			return cluster.URL, each((*redistest.Server).Freeze), each((*redistest.Server).Thaw)
		},
		"replica promoted": func(t *testing.T) (string, func(), func()) {
			group := redistest.StartSentinel(t)
			return group.URL, group.Master.Kill, group.FailOver
		},
		"cluster replica promoted": func(t *testing.T) (string, func(), func()) {
			cluster := redistest.StartCluster(t)
			promote := cluster.AddReplica(t, cluster.Nodes[0])
			return cluster.URL, func() { cluster.Nodes[0].Kill(); cluster.Nodes[1].Freeze(); cluster.Nodes[2].Freeze() },
				func() { cluster.Nodes[1].Thaw(); cluster.Nodes[2].Thaw(); promote() }
		},
		"sentinel frozen": func(t *testing.T) (string, func(), func()) {
			group := redistest.StartSentinel(t)
			spare := group.AddSentinel(t)
			spare.Kill() // so that the stores choose the other
			return strings.Replace(group.URL, "/main", ","+spare.Addr+"/main", 1),
				func() { group.Sentinel.Freeze(); group.Master.Do("CLIENT", "KILL", "TYPE", "normal") }, spare.Restart
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const timeout = 700 * time.Millisecond
			url, fail, mend := start(t)
			f := newFleet(t, 2, url, quota.Config{Rate: perYear(100)}, redisquota.WithTimeout(timeout))
			for range 10 {
				f.race(1)
			}
			fail()
			began := time.Now()
			passed := f.race(50) + allowed(f.Limiters[0], "", 50) + allowed(f.Limiters[1], "", 50)
			if took := time.Since(began); passed < 72 || passed > 88 || took > 10*timeout || up(f.Stores[0]) {
				t.Errorf("%d of the 80 left passed in %v: %+v", passed, took, f.Stores[0].State())
			}
			mend()
			redistest.Await(t, "recovery", f.Up)
			expectAllowed(t, f.Limiters[0], "later", 60, 60)
			expectAllowed(t, f.Limiters[1], "later", 60, 40)
		})
	}
}

func TestFlushedScriptIsSentAgainAndChargesOnce(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	f := newFleet(t, 1, server.URL, quota.Config{Rate: perYear(10)})
	for range 5 {
		server.Do("SCRIPT", "FLUSH")
		expectAllowed(t, f.Limiters[0], "", 1, 1)
	}
	if expectAllowed(t, f.Limiters[0], "", 10, 5); f.Stores[0].State().Failures > 0 {
		t.Errorf("got %+v", f.Stores[0].State())
	}
}

func TestDroppedConnectionsAreNoOutageAndLeakNothing(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	f := newFleet(t, 1, server.URL+"?pool_size=1", quota.Config{Rate: perYear(10)})
	for range 10 {
		server.Do("CLIENT", "KILL", "TYPE", "normal")
		expectAllowed(t, f.Limiters[0], "", 1, 1)
	}
	expectAllowed(t, f.Limiters[0], "", 3, 0)
	if err := f.Stores[0].Client().Ping(t.Context()).Err(); err != nil || f.Stores[0].State().Failures > 0 {
		t.Errorf("got %v and %+v", err, f.Stores[0].State())
	}
}

// lossyProxy passes traffic to a server. Once lose is set, it hangs up in place of the next script's reply.
func lossyProxy(t *testing.T, target string, lose *atomic.Bool) (address string) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	var copiers sync.WaitGroup
	t.Cleanup(func() {
		listener.Close()
		copiers.Wait()
	})
	copiers.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server := must(net.Dial("tcp", target))
			copiers.Go(func() {
				defer server.Close()
				io.Copy(server, client)
			})
			copiers.Go(func() {
				defer client.Close()
				for buffer := make([]byte, 4096); ; {
					n, err := server.Read(buffer)
					if err != nil || bytes.HasPrefix(buffer[:n], []byte("$64\r\n")) && lose.Swap(false) {
						return
					}
					client.Write(buffer[:n])
				}
			})
		}
	})
	return listener.Addr().String()
}

func TestLostReplyIsChargedOnce(t *testing.T) {
	t.Parallel()
	var lose atomic.Bool
	address := lossyProxy(t, redistest.Start(t).Addr, &lose)
	for _, retries := range []string{"-1", "1", "5"} {
		t.Run("retries "+retries, func(t *testing.T) {
			f := newFleet(t, 1, "redis://"+address+"?max_retries="+retries, quota.Config{Rate: perYear(10)})
			lose.Store(true)
			expectAllowed(t, f.Limiters[0], "", 1, 1)
			if lose.Load() || f.Stores[0].State().Failures > 0 {
				t.Errorf("no reply was lost, or the resend did not happen: %+v", f.Stores[0].State())
			}
			expectAllowed(t, f.Limiters[0], "", 20, 9)
		})
	}
}
