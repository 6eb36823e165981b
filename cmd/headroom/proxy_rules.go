package main

import (
	"context"
	"fmt"
	"log/slog"
	"strings"

	"github.com/redis/go-redis/v9/logging"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/degrade"
	"github.com/headroom/headroom/quota/redisquota"
	"github.com/headroom/headroom/rules"
	"github.com/headroom/headroom/rules/redisrules"
)

// rulesInRedis reads --rules as "redis" or "redis:NAME".
func (c *proxyCommand) rulesInRedis() (name string, ok bool) {
	if source, name, _ := strings.Cut(c.Rules, ":"); source == "redis" {
		return name, true
	}
	return "", false
}

// watchRules keeps the rules in force until stop is called. With no --rules
// they are empty, and the console can still add some.
func (c *proxyCommand) watchRules(ctx context.Context, guard *headroom.Guard, calls *client.Client, levels *degrade.Levels) (live *rules.Live, stop func(), err error) {
	source := rules.FromText("version: 1\n")
	if c.Rules != "" {
		source = rules.Locate(c.Rules)
	}
	options, closeStore := []rules.Option{rules.WithProxyClient(calls), rules.WithLevels(levels)}, func() {}
	if c.Redis != "" {
		logging.Disable() // go-redis logs each failed dial; the store reports an outage once
		store, err := redisquota.Open(c.Redis, redisquota.WithGuard(guard), redisquota.WithPrefix(c.RedisPrefix), redisquota.WithTimeout(c.RedisTimeout))
		if err != nil {
			return nil, nil, fmt.Errorf("--redis: %w", err)
		}
		options, closeStore = append(options, rules.WithStore(store)), store.Close
		if name, ok := c.rulesInRedis(); ok {
			source = redisrules.New(store, name)
		}
	}
	if live, err = rules.Watch(ctx, guard, source, options...); err != nil {
		closeStore()
		return nil, nil, err
	}
	return live, func() {
		live.Close()
		closeStore()
	}, nil
}

// logWarnings says of the rules in force what headroom check would.
func logWarnings(live *rules.Live, log *slog.Logger) {
	text, _ := live.Text()
	warnings, _ := live.Validate(text) // it fails only if there are no rules yet
	for _, warning := range warnings {
		log.Warn("rules: " + warning)
	}
}
