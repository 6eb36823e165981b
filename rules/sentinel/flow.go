package sentinel

import (
	"cmp"
	"math"
	"strings"
	"time"

	"github.com/headroom/headroom/rules"
)

// shaping is how a flow rule of either dialect counts a rate.
type shaping struct {
	count       float64
	per         time.Duration
	warm, paced bool
	warmUp      time.Duration
	coldFactor  float64
	maxWait     time.Duration
}

func (s shaping) apply(limit *rules.Limit) {
	// Sentinel refuses when passed+1 > count, so a fraction is never used.
	limit.Rate, limit.Algorithm = rules.Rate{Count: int64(s.count), Per: s.per}, rules.SlidingWindow
	if s.paced && s.count > 0 {
		limit.Rate, limit.Algorithm, limit.MaxWait = evenRate(s.count, s.per), rules.Pacing, new(rules.Duration(s.maxWait))
	}
	if s.warm && limit.Rate.Count > 0 {
		limit.Algorithm, limit.WarmUp, limit.ColdFactor = rules.WarmUp, rules.Duration(s.warmUp), s.coldFactor
	}
}

// evenRate keeps a fraction, to a thousandth: when paced, 2.5/s is 5/2s.
func evenRate(count float64, per time.Duration) rules.Rate {
	periods := 1.0
	for periods < 1000 && math.Abs(count*periods-math.Round(count*periods)) > 1e-9 {
		periods++
	}
	return rules.Rate{Count: int64(max(math.Round(count*periods), 1)), Per: per * time.Duration(periods)}
}

// relate has the limit count another resource's traffic.
func (r *rule) relate(limit *rules.Limit, other string, s shaping) {
	switch {
	case other == "":
		r.fail("it counts a related resource and has no refResource, for which Sentinel drops the rule too; add one")
	case other == r.resource:
	case s.paced && s.warm:
		r.fail("pacing that warms up on another resource's traffic has no equivalent")
	case s.paced:
		r.note("a paced rule spaces its own requests whatever its refResource does, in Sentinel and here")
	case len(limit.Callers) > 0 && limit.Callers[0] == rules.OtherCallers:
		r.fail("counting another resource's traffic against the callers \"other\" has no equivalent")
	default:
		limit.Counts = r.patterns(r.trimmed(other))
	}
}

func javaFlow(r *rule) {
	const (
		related, chain    = 1, 2
		warm, paced, both = 1, 2, 3
	)
	var limit rules.Limit
	limit.Name, limit.Match = r.subject("flow")
	r.require("count")
	isRate, behavior := r.choice("grade", 1, 1) == 1, r.choice("controlBehavior", 0, both)
	s := shaping{count: r.number("count", 0), per: time.Second}
	cluster := r.readCluster(isRate)
	r.ignore("warmUpPeriodSec", "maxQueueingTimeMs")
	// The token server counts in a plain window, whatever the behaviour.
	if isRate && !cluster.total {
		if s.warm = behavior == warm || behavior == both; s.warm {
			s.warmUp = r.period("warmUpPeriodSec", time.Second, 10)
		}
		if s.paced = behavior == paced || behavior == both; s.paced {
			s.maxWait = r.duration("maxQueueingTimeMs", time.Millisecond, 500)
		}
	}
	if isRate {
		s.apply(&limit)
	} else {
		limit.Concurrency = new(int(s.count))
	}
	cluster.apply(&limit)
	r.readCallers(&limit)
	switch other := r.text("refResource"); r.choice("strategy", 0, chain) {
	case related:
		r.relate(&limit, other, s)
	case chain:
		r.fail("a limit on calls that enter through %.80q (strategy 2) has no equivalent; give those calls a route name of their own, and limit that", other)
	}
	r.addLimit(limit)
}

func (r *rule) readCallers(limit *rules.Limit) {
	switch caller := r.trimmed(r.text("limitApp")); {
	case caller == "" || caller == "default":
		return
	case caller == "other":
		limit.Callers, limit.IfMissing = rules.Strings{rules.OtherCallers}, rules.MissingPass
	case strings.EqualFold(caller, "other") || strings.EqualFold(caller, "default"):
		r.fail("limitApp is %q, which Sentinel takes for a caller's name; write it in lower case for the special meaning", caller)
	default:
		limit.Callers = rules.Strings{caller}
	}
	r.usesCaller()
}

// cluster is what a Java rule asks of a token server.
type cluster struct{ total, fallBack bool }

func (r *rule) readCluster(isRate bool) (c cluster) {
	if !r.flag("clusterMode", false) {
		r.ignore("clusterConfig")
		return c
	}
	r.require("clusterConfig")
	config := r.object("clusterConfig")
	config.ignore("flowId", "strategy", "sampleCount", "windowIntervalMs", "resourceTimeout", "resourceTimeoutStrategy",
		"acquireRefuseStrategy", "clientOfflineTime")
	c = cluster{total: config.choice("thresholdType", 0, 1) == 1, fallBack: config.flag("fallbackToLocalWhenFail", true)}
	switch {
	case !isRate:
		c.total = false
		r.differ("concurrency cannot be shared, so the count holds for each instance alone; divide it by their number")
	case !c.total:
		r.differ("instances cannot pool a count that is given for each, so each has its own; to pool it, multiply the rate by their number and add shared: true")
	default:
		r.note("a cluster rule is counted in Redis; give the proxy --redis URL, or the program rules.WithStore")
	}
	return c
}

func (c cluster) apply(limit *rules.Limit) {
	if limit.Shared = c.total; c.total && !c.fallBack {
		limit.OnFailure = rules.FailAllow
	}
}

func goFlow(r *rule) {
	const warm, memory = 1, 2
	var limit rules.Limit
	limit.Name, limit.Match = r.subject("flow")
	calculation := r.choice("tokenCalculateStrategy", 0, memory)
	s := shaping{
		count:   r.number("threshold", 0),
		per:     cmp.Or(r.duration("statIntervalInMs", time.Millisecond, 0), time.Second),
		warm:    calculation == warm,
		paced:   r.choice("controlBehavior", 0, 1) == 1,
		maxWait: r.duration("maxQueueingTimeMs", time.Millisecond, 0),
	}
	r.ignore("warmUpPeriodSec", "warmUpColdFactor",
		"lowMemUsageThreshold", "highMemUsageThreshold", "memLowWaterMarkBytes", "memHighWaterMarkBytes")
	switch {
	case calculation == memory:
		r.fail("a rate that follows memory (tokenCalculateStrategy 2) has no equivalent; set system.memory, which refuses by priority as memory fills")
	case s.warm:
		s.warmUp, s.coldFactor = r.period("warmUpPeriodSec", time.Second, 0), r.number("warmUpColdFactor", 0)
	}
	if s.count < 1 {
		s.count = 0 // unlike Java's, Go's pacing also refuses a request that is larger than the threshold
	}
	s.apply(&limit)
	if other := r.text("refResource"); r.choice("relationStrategy", 0, 1) == 1 {
		r.relate(&limit, other, s)
	}
	r.addLimit(limit)
}

func goIsolation(r *rule) {
	limit := rules.Limit{Concurrency: new(r.whole("threshold", 0))}
	limit.Name, limit.Match = r.subject("isolation")
	if r.signed("metricType", 0) != 0 {
		r.fail("metricType is not 0, as an isolation rule's is; if this is a hotspot rule, add its paramIndex and durationInSec")
	}
	if *limit.Concurrency == 0 {
		r.fail("threshold is missing or 0, for which Sentinel drops the rule too; set it to 1 or more")
	}
	if r.options.Kind == "" {
		r.note("these rules were read as isolation rules; hotspot rules on argument 0 look the same, and need --kind go-hotspot")
	}
	r.addLimit(limit)
}
