package rules

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/quota"
)

// limitRule is a limiter or a bulkhead.
type limitRule interface {
	quota.Rule
	Peek(context.Context, *admit.Admission) *admit.Refusal
	Charge(context.Context, *admit.Admission) *admit.Refusal
}

func (c *compiler) limit(b *tableBuilder, limit *Limit) {
	c.name("limit", &limit.Name, c.at(limit))
	ids := b.patterns(&limit.Match)
	var counted []int32
	if limit.Counts != nil {
		counted = b.patterns(&limit.Counts)
	}
	keys := c.limitKeys(limit, b.wildcardsOf(slices.Concat(ids, counted)))
	if !c.coherent(limit, len(keys) > 0) {
		return
	}
	except, ok := c.exceptions(limit, keys)
	if !ok {
		return
	}
	parts := make([]quota.Key, len(keys))
	for i := range keys {
		parts[i] = keys[i].Key
	}
	previous := c.previous.named[limit.Name]
	var rule limitRule
	var err error
	if joined := quota.Join(parts...); limit.Concurrency != nil {
		old, _ := previous.(*quota.Bulkhead)
		rule, err = old.With(bulkheadConfig(limit, except, joined, condition(limit, except, joined, parts)))
	} else {
		old, _ := previous.(*quota.Limiter)
		rule, err = old.With(c.limiterConfig(limit, except, joined, condition(limit, except, joined, parts)))
	}
	c.check(err, limit)
	c.keep(limit.Name, rule)
	s := step{check: rule, shadow: limit.Shadow, wildcards: wildcardsIn(keys)}
	if limit.Counts == nil {
		b.addStep(s, ids, limit.Callers)
		return
	}
	s.check = admit.CheckFunc(rule.Peek)
	b.addStep(s, ids, limit.Callers)
	s.check = admit.CheckFunc(rule.Charge)
	b.addStep(s, counted, nil)
}

func (c *compiler) limitKeys(limit *Limit, hasWildcard func(string) bool) (keys []key) {
	const maxParts = 8
	if len(limit.Key) > maxParts {
		c.fail(c.at(&limit.Key), "key has %d parts; keep to %d", len(limit.Key), maxParts)
	}
	for i, text := range limit.Key[:min(len(limit.Key), maxParts)] {
		keys = append(keys, c.key(text, c.at(&limit.Key[i]), hasWildcard))
	}
	isCaller := func(k key) bool { return k.String() == c.caller.String() }
	if slices.ContainsFunc(limit.Callers, isOther) && !slices.ContainsFunc(keys, isCaller) {
		keys = slices.Insert(keys, 0, c.caller)
	}
	return keys
}

func wildcardsIn(keys []key) (names []string) {
	for _, k := range keys {
		if k.wildcard != "" {
			names = append(names, k.wildcard)
		}
	}
	return names
}

// coherent checks what only the file's way of saying things can get wrong. Package quota checks the rest.
func (c *compiler) coherent(limit *Limit, keyed bool) bool {
	before, isRate := c.failures, !limit.Rate.IsZero()
	rateOnly := c.at(&limit.Algorithm, &limit.Burst, &limit.MaxWait, &limit.WarmUp, &limit.ColdFactor, &limit.MaxKeys)
	switch needsKey := c.at(&limit.IfMissing, &limit.Except, &limit.MaxKeys); {
	case !isRate && limit.Concurrency == nil:
		c.fail(c.at(limit), "a limit has neither rate nor concurrency; add one, such as rate: 50/s")
		return false
	case isRate && limit.Concurrency != nil:
		c.fail(c.at(&limit.Concurrency), "a limit has both rate and concurrency; make it two limits")
	case !isRate && limit.Shared:
		c.fail(c.at(&limit.Shared), "only a rate can be shared; remove shared, and give each instance its own concurrency")
	case !isRate && rateOnly > 0:
		c.fail(rateOnly, "this key is for a limit with a rate; remove it, or use rate in place of concurrency")
	case !keyed && needsKey > 0:
		c.fail(needsKey, "this is about the values of a key, and the limit has none; add one, such as key: ip")
	case !limit.Shared && c.at(&limit.Mode, &limit.OnFailure) > 0:
		c.fail(c.at(&limit.Mode, &limit.OnFailure), "this key is for a shared limit; remove it, or add shared: true")
	case limit.Shared && c.provided != nil && c.provided.store == nil:
		c.fail(c.at(&limit.Shared), "a shared limit needs Redis; give the proxy --redis URL, or the program rules.WithStore")
	case limit.Callers != nil && len(limit.Callers) == 0:
		c.fail(c.at(&limit.Callers), "callers is empty; name one, or leave it out to cover everyone")
	case len(limit.Callers) > 1 && slices.ContainsFunc(limit.Callers, isOther):
		c.fail(c.at(&limit.Callers), "other stands beside named callers; give it a limit of its own")
	case limit.MaxWait != nil && limit.MaxWait.value() > 366*24*time.Hour:
		c.fail(c.at(&limit.MaxWait), "max_wait is %v; set it to 366 days or less", *limit.MaxWait)
	case limit.Counts != nil && (limit.Algorithm == Pacing || limit.MaxWait != nil && *limit.MaxWait > 0):
		c.fail(c.at(&limit.Counts), "a limit that counts other routes cannot delay; remove pacing and max_wait")
	}
	return c.failures == before
}

// condition leaves out the requests whose key is unlimited, or is missing and may pass.
func condition(limit *Limit, except map[string]Exception, joined quota.Key, parts []quota.Key) quota.Condition {
	var all conditions
	var unlimited []string
	for value, exception := range except {
		if exception.Unlimited {
			unlimited = append(unlimited, value)
		}
	}
	if unlimited != nil {
		all = append(all, joined.NotIn(unlimited...))
	}
	if limit.IfMissing == MissingPass {
		for _, part := range parts {
			all = append(all, part.NotIn(""))
		}
	}
	if all == nil {
		return nil
	}
	return all.hold
}

type conditions []quota.Condition

func (all conditions) hold(ctx context.Context, request *admit.Request) bool {
	return !slices.ContainsFunc(all, func(holds quota.Condition) bool { return !holds(ctx, request) })
}

func bulkheadConfig(limit *Limit, except map[string]Exception, key quota.Key, when quota.Condition) quota.BulkheadConfig {
	slots := make(map[string]int, len(except))
	for value, exception := range except {
		if !exception.Unlimited {
			slots[value] = exception.Concurrency
		}
	}
	return quota.BulkheadConfig{
		Name: limit.Name, Limit: cmp.Or(*limit.Concurrency, quota.NoCalls), Key: key, Except: slots, When: when, Shadow: limit.Shadow,
	}
}

func (c *compiler) limiterConfig(limit *Limit, except map[string]Exception, key quota.Key, when quota.Condition) quota.Config {
	config := quota.Config{
		Name: limit.Name, Rate: quota.Rate(limit.Rate), Burst: limit.Burst, WarmUp: limit.WarmUp.value(), ColdFactor: limit.ColdFactor,
		Key: key, MaxKeys: limit.MaxKeys, When: when, Shadow: limit.Shadow,
		Except: map[string]quota.Rate{}, ExceptBurst: map[string]int64{},
		Algorithm: map[Algorithm]quota.Algorithm{
			FixedWindow: quota.FixedWindow, SlidingLog: quota.SlidingLog, SlidingWindow: quota.SlidingWindow,
			WeightedWindow: quota.WeightedWindow, Pacing: quota.Pacing, WarmUp: quota.WarmUp, TokenBucket: quota.TokenBucket,
		}[cmp.Or(limit.Algorithm, TokenBucket)],
		Sharing:   map[SharedMode]quota.Sharing{ModeExact: quota.Exact, ModeLeased: quota.Leased}[limit.Mode],
		OnFailure: map[OnFailure]quota.Failure{FailAllow: quota.AllowAll, FailRefuse: quota.RefuseAll}[limit.OnFailure],
	}
	if limit.MaxWait != nil {
		config.MaxWait = cmp.Or(limit.MaxWait.value(), quota.NoWait)
	}
	for value, exception := range except {
		if !exception.Unlimited {
			config.Except[value], config.ExceptBurst[value] = quota.Rate(exception.Rate), exception.Burst
		}
	}
	if limit.Shared && c.guard != nil {
		config.Store = c.provided.store
	}
	return config
}
