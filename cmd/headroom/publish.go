package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9/logging"

	"github.com/headroom/headroom/quota/redisquota"
	"github.com/headroom/headroom/rules"
	"github.com/headroom/headroom/rules/redisrules"
)

const publishTimeout = 10 * time.Second

// publishedRules are the flags that say where rules are published.
type publishedRules struct {
	Redis       string `required:"" placeholder:"URL" env:"HEADROOM_REDIS" help:"The Redis that holds the rules, such as redis://localhost:6379."`
	RedisPrefix string `default:"headroom" help:"The start of every key, as the instances have it."`
	Name        string `placeholder:"NAME" help:"The name of the rules, for services that share a prefix. Default: default."`
}

func (p *publishedRules) use(ctx context.Context, action func(context.Context, *redisrules.Source) error) error {
	logging.Disable() // go-redis logs each failed dial; the command's error says it once
	store, err := redisquota.Open(p.Redis, redisquota.WithPrefix(p.RedisPrefix))
	if err != nil {
		return fmt.Errorf("--redis: %w", err)
	}
	defer store.Close()
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	if err := action(ctx, redisrules.New(store, p.Name)); err != nil {
		return fmt.Errorf("%s: %w", store.State().Name, err)
	}
	return nil
}

type publishCommand struct {
	File string `arg:"" help:"The rules file, or its http or https URL."`
	publishedRules
	Base  string `xor:"base" placeholder:"VERSION" help:"The version that the file was edited from, as headroom fetch printed it."`
	Force bool   `xor:"base" help:"Replace whatever is published."`
}

func (c *publishCommand) Run(ctx context.Context, std streams) error {
	text, _, err := readRules(ctx, std, c.File, false)
	if err != nil {
		return err
	}
	err = c.use(ctx, func(ctx context.Context, source *redisrules.Source) error {
		for base := c.Base; ; {
			err := source.Write(ctx, text, base)
			conflict, ok := errors.AsType[*rules.ConflictError](err)
			if !ok {
				return err
			} else if !c.Force {
				return fmt.Errorf("this would overwrite version %s; get that with headroom fetch, make your edit in it and pass --base %[1]s, or pass --force", conflict.Current)
			}
			base = conflict.Current
		}
	})
	if err == nil {
		_, err = fmt.Fprintln(std.out, "published version", rules.Version(text))
	}
	return err
}

type fetchCommand struct{ publishedRules }

func (c *fetchCommand) Run(ctx context.Context, std streams) error {
	return c.use(ctx, func(ctx context.Context, source *redisrules.Source) error {
		text, err := source.Read(ctx)
		if err == nil {
			fmt.Fprintln(std.err, "version", rules.Version(text))
			_, err = std.out.Write(text)
		}
		return err
	})
}
