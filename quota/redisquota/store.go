// Package redisquota makes a rate limit one quota for a whole fleet, by counting
// it in Redis: a single server, a Sentinel group or a Cluster. Put a Store in
// quota.Config; the limit's algorithms, keys and replies stay the same.
//
// In exact mode a script decides each request on the server's clock, and
// concurrent requests share one round trip. In leased mode an instance takes
// about 150 ms of its own demand at a time and spends it locally, which costs
// Redis ten calls a second however high the rate is.
//
// Each answer also tells an instance its part of the fleet's demand for that
// key. When Redis fails or is late, the instance stops asking and enforces that
// part of the rate alone, until a probe in the background finds Redis well.
package redisquota

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/headroom/headroom/admit"
)

// formatVersion changes with the layout of any key or value.
const formatVersion = "v1"

// Guard is the part of a *headroom.Guard that a store reports to.
type Guard interface {
	Publish(event admit.Event)
	AddSource(source admit.Source) (remove func())
}

// Option changes a default of Open.
type Option func(*config)

type config struct {
	prefix  string
	timeout time.Duration
	tls     *tls.Config
	guard   Guard
}

// WithPrefix sets the start of every key, to keep services that share a Redis apart. Default: "headroom".
func WithPrefix(prefix string) Option { return func(c *config) { c.prefix = prefix } }

// WithTimeout bounds a request's wait for Redis. A later answer counts as a failure. Default: 40 ms.
func WithTimeout(timeout time.Duration) Option { return func(c *config) { c.timeout = timeout } }

// WithTLS connects with TLS so configured, as for a private authority or a
// client certificate. Default: TLS with the system's authorities if the scheme starts with rediss.
func WithTLS(tls *tls.Config) Option { return func(c *config) { c.tls = tls } }

// WithGuard shows the store in a guard's snapshots, and its failures and recoveries in the guard's events.
func WithGuard(guard Guard) Option { return func(c *config) { c.guard = guard } }

// Store counts limits in Redis. It is a quota.Store, and safe for concurrent use.
type Store struct {
	config
	*connection
	script *redis.Script
	// instance tells this store's receipts from those of the rest of the fleet.
	instance, receiptKey string
	kept                 *redis.Conn
	sequence             uint64
	queue                queue

	// outage is nil while Redis works.
	outage          atomic.Pointer[outage]
	failed          chan []*operation
	calls, failures atomic.Uint64
	close           func()
}

// Open returns a store for one of these URLs, where rediss in place of redis means TLS:
//
//	redis://user:password@host:6379/0
//	redis+sentinel://user:password@host1:26379,host2:26379/master-name/0
//	redis+cluster://user:password@host1:6379,host2:6379
//
// It waits up to a second to connect. It fails only on a bad URL or option: if
// Redis is down, limits follow their failure policy until it is up. No error or
// state of the store holds a password. Call Close when done with it.
func Open(url string, options ...Option) (*Store, error) {
	c := config{prefix: "headroom", timeout: 40 * time.Millisecond}
	for _, option := range options {
		option(&c)
	}
	switch {
	case c.prefix == "" || strings.ContainsAny(c.prefix, "{}"):
		return nil, fmt.Errorf("redisquota: the prefix is %q; give a name without braces", c.prefix)
	case c.timeout <= 0:
		return nil, fmt.Errorf("redisquota: the timeout is %v; give a positive one, or leave it out", c.timeout)
	}
	connection, err := connect(url, &c)
	if err != nil {
		return nil, fmt.Errorf("redisquota: %w", err)
	}
	s := &Store{
		config: c, connection: connection, script: redis.NewScript(decideSource),
		instance: rand.Text(), failed: make(chan []*operation, 1),
	}
	s.receiptKey = s.Key("call:" + s.instance)
	s.queue.timeout, s.queue.exchange = c.timeout, s.exchange
	s.start()
	return s, nil
}

func (s *Store) start() {
	ctx, cancel := context.WithCancel(context.Background())
	if _, err := s.probe(ctx, nil); err != nil {
		s.fail(err, nil)
	}
	var watcher sync.WaitGroup
	watcher.Go(func() { s.watch(ctx) })
	removeSource := func() {}
	if s.guard != nil {
		removeSource = s.guard.AddSource(s)
	}
	s.close = sync.OnceFunc(func() {
		removeSource()
		s.queue.close()
		cancel()
		_ = s.client.Close() // it only closes sockets, which also ends a probe
		watcher.Wait()
	})
}

// Close ends the store's connections and goroutines. Its limits go on under
// their failure policy. Closing twice does nothing.
func (s *Store) Close() { s.close() }

// Client returns the store's client, for other uses of the same Redis. Close closes it.
func (s *Store) Client() redis.UniversalClient { return s.client }

// Key returns name under the store's prefix and format version, as in "headroom:v1:name".
func (s *Store) Key(name string) string { return s.prefix + ":" + formatVersion + ":" + name }

// State returns whether Redis works, and how often it was called.
func (s *Store) State() admit.StoreState {
	state := admit.StoreState{Name: s.name, Calls: s.calls.Load(), Failures: s.failures.Load()}
	if outage := s.outage.Load(); outage != nil {
		state.DownSince, state.Error = outage.since, outage.cause
	}
	return state
}

// Report adds the store's state to a snapshot.
func (s *Store) Report(snapshot *admit.Snapshot) {
	snapshot.Rules.Stores = append(snapshot.Rules.Stores, s.State())
}
