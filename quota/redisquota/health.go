package redisquota

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/internal/pause"
	"github.com/headroom/headroom/quota/internal/meter"
)

const (
	// patience bounds what no request waits for: a dial, a probe, a reload of the cluster's slots.
	patience      = time.Second
	probeInterval = 250 * time.Millisecond
	// probeKeys are enough to reach each node of a usual cluster.
	probeKeys = 16
	// The first probe follows a failure quickly, as most are one late answer. If
	// Redis fails again within relapse, the rest before it doubles.
	shortestRest = 25 * time.Millisecond
	longestRest  = 2 * time.Second
	relapse      = 5 * time.Second
)

type outage struct {
	since time.Time
	cause string
}

func (s *Store) down() bool { return s.outage.Load() != nil }

// exchange sends a batch unless Redis is down, and starts an outage if that fails.
func (s *Store) exchange(ctx context.Context, operations []*operation) bool {
	if s.down() {
		return false
	}
	err := s.send(ctx, operations)
	if err != nil {
		s.fail(err, operations)
	}
	return err == nil
}

// fail hands sending over to watch, until it ends the outage.
func (s *Store) fail(err error, operations []*operation) {
	cause := s.explain(err)
	s.failures.Add(1)
	s.outage.Store(&outage{time.Now(), cause})
	s.publish("up", "down", "failed", fmt.Sprintf("%s is down: %s; shared limits follow their failure policy", s.name, cause))
	harmless := make([]*operation, len(operations))
	for i, o := range operations {
		harmless[i] = &operation{limit: o.limit, key: o.key, burst: o.burst}
	}
	s.failed <- harmless
}

func (s *Store) watch(ctx context.Context) {
	var rest time.Duration
	var recoveredAt time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case operations := <-s.failed:
			if rest = min(2*rest, longestRest); time.Since(recoveredAt) > relapse {
				rest = shortestRest
			}
			s.recover(ctx, rest, operations)
			recoveredAt = time.Now()
		}
	}
}

// recover probes until Redis is well or ctx ends.
func (s *Store) recover(ctx context.Context, rest time.Duration, operations []*operation) {
	since := s.outage.Load().since
	for ; pause.For(ctx, rest); rest = probeInterval {
		took, err := s.probe(ctx, operations)
		if err == nil && took > s.timeout {
			err = context.DeadlineExceeded
		}
		if err == nil {
			s.publish("down", "up", "recovered", fmt.Sprintf("%s is back after %v", s.name, time.Since(since).Round(time.Millisecond)))
			s.outage.Store(nil)
			return
		}
		s.failures.Add(1)
		s.outage.Store(&outage{since, s.explain(err)})
	}
}

// probe makes a call that takes nothing, once to connect and load the script and
// once more to time it. It is a write, because a replica or a full server answers
// a ping. It goes by keys and not to every master, because a cluster still lists
// a dead master after its replica has taken over.
func (s *Store) probe(ctx context.Context, failed []*operation) (took time.Duration, err error) {
	ctx, cancel := context.WithTimeout(ctx, max(patience, s.timeout))
	defer cancel()
	operations, limit := slices.Clip(failed), &meter.Limit{Count: 1, Per: time.Second}
	for i := range probeKeys {
		operations = append(operations, &operation{limit: limit, key: s.Key(fmt.Sprintf("probe:{%d}", i))})
	}
	if err := s.send(ctx, operations); err != nil {
		if s.cluster != nil {
			s.cluster.ReloadState(ctx) // in the background, for the next probe
		}
		return 0, err
	}
	start := time.Now()
	err = s.send(ctx, operations)
	return time.Since(start), err
}

func timedOut(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded)
}

func (s *Store) explain(err error) string {
	if timedOut(err) {
		return fmt.Sprintf("no answer within %v", s.timeout)
	}
	cause := strings.ToValidUTF8(s.redact(err.Error()), "?")
	switch {
	case s.cluster == nil && (strings.HasPrefix(cause, "MOVED") || strings.HasPrefix(cause, "CROSSSLOT")):
		cause += " (this is a cluster: use a redis+cluster URL)"
	case redis.IsAuthError(err):
		cause += " (check the user and password in the URL)"
	}
	return cause
}

func (s *Store) publish(from, to, reason, message string) {
	if s.guard != nil {
		s.guard.Publish(admit.Event{Kind: admit.EventStore, Subject: s.name, Old: from, New: to, Reason: reason, Message: message})
	}
}
