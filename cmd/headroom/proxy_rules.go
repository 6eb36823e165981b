package main

import (
	"context"
	"fmt"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/degrade"
	"github.com/headroom/headroom/rules"
)

// rulesInRedis is the value of --rules that means the rules published on the --redis server.
const rulesInRedis = "redis"

// watchRules keeps the rules in force until stop is called. With no --rules
// they are empty, and the console can still add some.
func (c *proxyCommand) watchRules(ctx context.Context, guard *headroom.Guard, calls *client.Client, levels *degrade.Levels) (live *rules.Live, stop func(), err error) {
	source := rules.FromText("version: 1\n")
	if c.Rules != "" {
		source = rules.Locate(c.Rules)
	}
	options, closeStore := []rules.Option{rules.WithClient(calls), rules.WithLevels(levels)}, func() {}
	if c.Redis != "" {
		return nil, nil, fmt.Errorf("--redis is not available yet")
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
