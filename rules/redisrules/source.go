// Package redisrules keeps a rules file in Redis, so that one change, from the
// console or the command line, reaches every instance.
//
// The text is the string at the key "PREFIX:v1:rules:NAME". A change is
// announced on the channel of the same name, and each instance also reads the
// key every 5 s, in case it missed that.
package redisrules

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/headroom/headroom/quota/redisquota"
	"github.com/headroom/headroom/rules"
)

const (
	pollTime = 5 * time.Second
	// readTimeout is short because it is how long a service's start waits for a Redis that is down.
	readTimeout = 2 * time.Second
)

// errNoRules says that nothing was published under the name, or that Redis lost it.
var errNoRules = errors.New("nothing is published in Redis under this name; run headroom publish, or apply rules in the console")

// Source is a rules.WritableSource in Redis.
type Source struct {
	client redis.UniversalClient
	key    string
}

// New returns the source of the rules called name, or "default" if that is "".
// It uses the store's connections and prefix, and works until the store is closed.
func New(store *redisquota.Store, name string) *Source {
	return &Source{store.Client(), store.Key("rules:" + cmp.Or(name, "default"))}
}

// Read returns the published text. Its errors wrap rules.ErrNotReady, so a service starts while Redis is down.
func (s *Source) Read(ctx context.Context) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	text, err := s.get(ctx, s.client)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", rules.ErrNotReady, err)
	}
	return text, nil
}

// get stops one byte past rules.MaxSize, which is enough for the text to be rejected.
func (s *Source) get(ctx context.Context, client redis.Cmdable) ([]byte, error) {
	text, err := client.GetRange(ctx, s.key, 0, rules.MaxSize).Bytes()
	if err == nil && len(text) == 0 {
		return nil, errNoRules
	}
	return text, err
}

// Write publishes text if the published version is base, or if there is none.
// Otherwise it returns a *rules.ConflictError. It does not validate the text.
func (s *Source) Write(ctx context.Context, text []byte, base string) error {
	swap := func(tx *redis.Tx) error {
		switch current, err := s.get(ctx, tx); {
		case errors.Is(err, errNoRules):
		case err != nil:
			return err
		case bytes.Equal(current, text): // as when a write is repeated because its reply was lost
			return nil
		case rules.Version(current) != base:
			return &rules.ConflictError{Current: rules.Version(current)}
		}
		_, err := tx.TxPipelined(ctx, func(pipe redis.Pipeliner) error { return pipe.Set(ctx, s.key, text, 0).Err() })
		return err
	}
	err := s.client.Watch(ctx, swap, s.key)
	for errors.Is(err, redis.TxFailedErr) { // another write came between; the next round names it
		err = s.client.Watch(ctx, swap, s.key)
	}
	if err == nil {
		// The text is stored. If this fails, polling delivers it.
		s.client.Publish(ctx, s.key, rules.Version(text))
	}
	return err
}

// Watch calls changed on each announcement, on each new subscription, and every 5 s.
func (s *Source) Watch(ctx context.Context, changed func()) {
	subscription := s.client.Subscribe(ctx, s.key)
	defer subscription.Close()
	news := subscription.ChannelWithSubscriptions()
	ticker := time.NewTicker(pollTime)
	defer ticker.Stop()
	for {
		select {
		case _, open := <-news:
			if !open { // the client was closed
				news = nil
			}
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		changed()
	}
}
