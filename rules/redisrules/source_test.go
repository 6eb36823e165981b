package redisrules_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9/logging"
	"go.uber.org/goleak"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/internal/redistest"
	"github.com/headroom/headroom/quota/redisquota"
	"github.com/headroom/headroom/rules"
	"github.com/headroom/headroom/rules/redisrules"
)

func TestMain(m *testing.M) {
	logging.Disable()
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/redis/go-redis/v9/internal/pool.(*ConnPool).tryDial"))
}

type instance struct {
	*rules.Live
	guard  *headroom.Guard
	source *redisrules.Source
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, url, name string) instance {
	t.Helper()
	return startOn(t, redistest.Open(t, url), name)
}

func startOn(t *testing.T, store *redisquota.Store, name string) instance {
	t.Helper()
	guard, err := headroom.New()
	must(t, err)
	t.Cleanup(guard.Close)
	source := redisrules.New(store, name)
	live, err := rules.Watch(t.Context(), guard, source, rules.WithStore(store))
	must(t, err)
	t.Cleanup(live.Close)
	return instance{live, guard, source}
}

func (i instance) edit(t *testing.T, text string) error {
	_, base := i.Text()
	return i.Apply(t.Context(), text, base)
}

func (i instance) awaitText(t *testing.T, want string) {
	t.Helper()
	redistest.Await(t, "the rules to arrive", func() bool {
		text, _ := i.Text()
		return text == want && i.guard.Snapshot().Rules.Error == ""
	})
}

func (i instance) awaitError(t *testing.T, want string) {
	t.Helper()
	redistest.Await(t, "the error "+want, func() bool { return strings.Contains(i.guard.Snapshot().Rules.Error, want) })
}

func (i instance) admits(t *testing.T, sent int) (admitted int) {
	for range sent {
		if permit, err := i.guard.Acquire(t.Context(), headroom.Request{}); err == nil {
			permit.Done(nil)
			admitted++
		}
	}
	return admitted
}

func perDay(count int) string {
	return fmt.Sprintf("version: 1\nlimits: [{name: a, rate: %d/d, shared: true, mode: exact}]", count)
}

func TestOneChangeReachesEveryInstance(t *testing.T) {
	t.Parallel()
	for name, url := range map[string]func(*testing.T) string{
		"alone":    func(t *testing.T) string { return redistest.Start(t).URL },
		"cluster":  func(t *testing.T) string { return redistest.StartCluster(t).URL },
		"sentinel": func(t *testing.T) string { return redistest.StartSentinel(t).URL },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := url(t)
			a, b, stranger := start(t, url, ""), start(t, url, "default"), start(t, url, "another")
			must(t, a.edit(t, perDay(3)))
			b.awaitText(t, perDay(3))
			must(t, b.edit(t, perDay(10)))
			a.awaitText(t, perDay(10))
			late := start(t, url, "")
			if got := a.admits(t, 4) + b.admits(t, 4) + late.admits(t, 4); got != 10 || !a.Durable() {
				t.Errorf("three instances admitted %d, want the 10 that they share", got)
			}
			if text, _ := stranger.Text(); text != "" {
				t.Errorf("the rules reached another name: %q", text)
			}
		})
	}
}

func TestOfEditsAtOnceExactlyOneWins(t *testing.T) {
	t.Parallel()
	url := redistest.Start(t).URL
	fleet := []instance{start(t, url, ""), start(t, url, ""), start(t, url, ""), start(t, url, "")}
	base := ""
	for round := range 25 {
		var winners atomic.Int32
		var winner atomic.Value
		var edits sync.WaitGroup
		for n, editor := range fleet {
			edits.Go(func() {
				text := perDay(10*round + n)
				err := editor.Apply(t.Context(), text, base)
				if err == nil {
					winners.Add(1)
					winner.Store(text)
				} else if _, conflict := errors.AsType[*rules.ConflictError](err); !conflict {
					t.Error(err)
				}
			})
		}
		if edits.Wait(); winners.Load() != 1 {
			t.Fatalf("%d edits of one version succeeded", winners.Load())
		}
		text, _ := winner.Load().(string)
		for _, member := range fleet {
			member.awaitText(t, text)
		}
		base = rules.Version([]byte(text))
	}
}

func TestARejectedTextIsNotOverwrittenUnseen(t *testing.T) {
	t.Parallel()
	a := start(t, redistest.Start(t).URL, "")
	must(t, a.edit(t, perDay(1)))
	_, base := a.Text()
	must(t, a.source.Write(t.Context(), []byte("version: 2"), base))
	a.awaitError(t, "upgrade Headroom")
	if _, conflict := errors.AsType[*rules.ConflictError](a.Apply(t.Context(), perDay(2), base)); !conflict || a.admits(t, 5) != 1 {
		t.Error("want a conflict, and the last good rules in force")
	}
	must(t, a.edit(t, perDay(2)))
	a.awaitText(t, perDay(2))
}

func TestRedisDownAtTheStartAndLosingItsData(t *testing.T) {
	t.Parallel()
	const local = "version: 1\nlimits: [{name: a, rate: 2/d}]"
	server := redistest.Start(t, "requirepass hunter2")
	url := "redis://:hunter2@" + server.Addr
	server.Kill()
	a := start(t, url, "")
	if err := a.edit(t, local); err == nil || strings.Contains(err.Error()+a.guard.Snapshot().Rules.Error, "hunter2") || a.admits(t, 5) != 5 {
		t.Errorf("got %v; want no rules, and an error with no password", err)
	}
	server.Restart()
	must(t, start(t, url, "").edit(t, local))
	a.awaitText(t, local)
	server.Kill()
	server.Restart()
	a.awaitError(t, "nothing is published")
	if got := a.admits(t, 5); got != 2 {
		t.Errorf("admitted %d, want the last rules still in force", got)
	}
	must(t, a.edit(t, local))
	start(t, url, "").awaitText(t, local)
}

func TestAFrozenRedisDoesNotStopTheStart(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	must(t, start(t, server.URL, "").edit(t, perDay(1)))
	server.Freeze()
	a := startOn(t, redistest.Open(t, server.URL, redisquota.WithTimeout(time.Second)), "")
	a.awaitError(t, "not available")
	server.Thaw()
	a.awaitText(t, perDay(1))
}

func TestAChangeAfterAFailover(t *testing.T) {
	t.Parallel()
	group := redistest.StartSentinel(t)
	a, b := start(t, group.URL, ""), start(t, group.URL, "")
	must(t, a.edit(t, perDay(1)))
	group.Master.Kill()
	group.FailOver()
	redistest.Await(t, "the replica to take a write", func() bool { return a.edit(t, perDay(2)) == nil })
	b.awaitText(t, perDay(2))
}
