package sentinel

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/headroom/headroom/rules"
)

// hotspot is a limit for each value of one argument, in either dialect.
type hotspot struct {
	position      int
	isRate, paced bool
	count, burst  int
	per, maxWait  time.Duration
	except        map[string]int
}

func (r *rule) hotspotLimit(h hotspot) rules.Limit {
	key, given := r.options.Params[h.position]
	if !given {
		name := fmt.Sprint("arg", h.position)
		key = "func:" + name
		r.note("argument %d is the key %s, which the program must supply with rules.WithKey(%q, ...); or name its source, as in --param %d=query:sku",
			h.position, key, name, h.position)
	}
	limit := rules.Limit{Key: rules.Strings{key}, IfMissing: rules.MissingPass, Except: map[string]rules.Exception{}}
	limit.Name, limit.Match = r.subject("hot")
	for _, value := range slices.Sorted(maps.Keys(h.except)) {
		limit.Except[r.trimmed(value)] = h.quota(h.except[value])
	}
	if _, found := limit.Except[""]; found {
		delete(limit.Except, "")
		r.differ("the exception for the empty value is left out, because a request whose key is empty passes")
	}
	base := h.quota(h.count)
	limit.Rate, limit.Burst = base.Rate, base.Burst
	switch {
	case !h.isRate:
		limit.Concurrency = &base.Concurrency
	case h.paced:
		limit.Algorithm, limit.MaxWait = rules.Pacing, new(rules.Duration(h.maxWait))
	case h.burst == 0:
		// Sentinel refills only after a whole period, which is nearer a window than a bucket.
		limit.Algorithm = rules.SlidingWindow
	}
	return limit
}

func (h *hotspot) quota(count int) rules.Exception {
	if !h.isRate {
		return rules.Exception{Concurrency: count}
	}
	quota := rules.Exception{Rate: rules.Rate{Count: int64(count), Per: h.per}}
	if !h.paced && h.burst > 0 && count > 0 {
		quota.Burst = int64(count) + int64(h.burst)
	}
	return quota
}

// valueKind is the type of an excepted value. The codes are those of Go's valKind.
type valueKind int

const (
	intValue valueKind = iota
	stringValue
	boolValue
	floatValue
)

// canonical spells a value as fmt.Sprint would the argument: Sentinel compares values, and a key is text.
func canonical(item *record, key string, kind valueKind) string {
	text := item.text(key)
	var value any
	var err error
	switch kind {
	case stringValue:
		return text
	case intValue:
		value, err = strconv.ParseInt(text, 10, 64)
	case boolValue:
		value, err = strconv.ParseBool(text)
	case floatValue:
		value, err = strconv.ParseFloat(text, 64)
	}
	if err != nil {
		item.fail("%s is %.40q, which is not of the type given beside it; correct one of the two", key, text)
	}
	return fmt.Sprint(value)
}

func javaParamFlow(r *rule) {
	const paced = 2
	r.require("paramIdx", "count")
	r.ignore("limitApp") // Sentinel does too
	h := hotspot{
		position: int(r.signed("paramIdx", 0)),
		isRate:   r.choice("grade", 1, 1) == 1,
		count:    r.whole("count", 0),
		burst:    r.whole("burstCount", 0),
		per:      r.period("durationInSec", time.Second, 1),
		paced:    r.choice("controlBehavior", 0, 3) == paced,
		maxWait:  r.duration("maxQueueingTimeMs", time.Millisecond, 0),
		except:   map[string]int{},
	}
	for _, item := range r.objects("paramFlowItemList") {
		item.require("object", "count")
		h.except[canonical(item, "object", javaValueKind(item.text("classType")))] = item.whole("count", 0)
	}
	cluster := r.readCluster(h.isRate)
	if cluster.total {
		// The token server counts each second in a plain window.
		h.paced, h.burst, h.per = false, 0, time.Second
	}
	limit := r.hotspotLimit(h)
	cluster.apply(&limit)
	r.addLimit(limit)
}

func javaValueKind(class string) valueKind {
	switch strings.ToLower(strings.TrimPrefix(class, "java.lang.")) {
	case "int", "integer", "long", "short", "byte":
		return intValue
	case "boolean":
		return boolValue
	case "float", "double":
		return floatValue
	}
	return stringValue
}

func goHotspot(r *rule) {
	h := hotspot{
		position: int(r.signed("paramIndex", 0)),
		isRate:   r.choice("metricType", 0, 1) == 1,
		count:    r.whole("threshold", 0),
		burst:    r.whole("burstCount", 0),
		paced:    r.choice("controlBehavior", 0, 1) == 1,
		maxWait:  r.duration("maxQueueingTimeMs", time.Millisecond, 0),
		except:   map[string]int{},
	}
	if r.ignore("durationInSec"); h.isRate {
		h.per = r.period("durationInSec", time.Second, 0)
	}
	if key := r.text("paramKey"); key != "" {
		r.note("paramKey %.40q is passed over for paramIndex, as Sentinel's JSON loader does", key)
	}
	for _, item := range r.objects("specificItems") {
		h.except[canonical(item, "valStr", valueKind(item.choice("valKind", 0, int(floatValue))))] = item.whole("threshold", 0)
	}
	limit := r.hotspotLimit(h)
	if capacity := r.whole("paramsMaxCapacity", 0); h.isRate && capacity > 0 {
		limit.MaxKeys = max(capacity, 2)
	}
	r.addLimit(limit)
}
