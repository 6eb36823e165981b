package rules

import (
	"slices"

	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/rules/internal/pattern"
)

// tableBuilder fills a table.
type tableBuilder struct {
	*table
	compiler *compiler
	// ids has the id of each pattern by its text.
	ids map[string]int32
}

func (c *compiler) newTable() *tableBuilder {
	return &tableBuilder{&table{caller: c.caller.Of}, c, map[string]int32{}}
}

// checks returns the table, unless it would do nothing.
func (b *tableBuilder) checks() []admit.Check {
	if len(b.buckets) == 0 && b.tenant == nil && len(b.weights) == 0 {
		return nil
	}
	return []admit.Check{b.table}
}

// patterns returns the ids of the valid patterns in match. With no match, every route matches.
func (b *tableBuilder) patterns(match *Strings) (ids []int32) {
	texts := orEverything(*match)
	if len(texts) == 0 {
		b.compiler.fail(b.compiler.at(match), "the list of patterns is empty; give one, or leave the key out")
	}
	for i := range texts {
		if id, ok := b.pattern(texts[i], b.compiler.at(&texts[i])); ok {
			ids = append(ids, id)
		}
	}
	return ids
}

func orEverything(match Strings) Strings {
	if match == nil {
		return Strings{pattern.Everything}
	}
	return match
}

func (b *tableBuilder) pattern(text string, line int) (id int32, ok bool) {
	c := b.compiler
	if c.patternCount++; c.patternCount > maxPatterns {
		c.fail(0, "the limit is %d patterns; use wildcards and subtrees", maxPatterns)
	}
	if id, ok = b.ids[text]; ok || c.failures >= maxProblems {
		return id, ok
	}
	parsed, err := pattern.Parse(text)
	if err != nil {
		c.fail(line, "%s is not a pattern: %v", quote(text), err)
		return 0, false
	}
	if parsed.IsExpression() {
		if c.expressionCount++; c.expressionCount > maxExpressions {
			c.fail(0, "the limit is %d regular expressions; use wildcards and subtrees", maxExpressions)
		}
	}
	id = int32(len(b.buckets))
	b.ids[text], b.buckets = id, append(b.buckets, bucket{pattern: parsed})
	b.index.Add(parsed, id)
	return id, true
}

// wildcardsOf returns a test for the wildcards that all of the patterns have.
func (b *tableBuilder) wildcardsOf(ids []int32) func(string) bool {
	return func(name string) bool {
		return !slices.ContainsFunc(ids, func(id int32) bool { return !b.buckets[id].pattern.Has(name) })
	}
}

// addStep has s run after the steps added so far, for the callers, or for everyone if there are none.
func (b *tableBuilder) addStep(s step, patterns []int32, callers []string) {
	position := int32(len(b.steps))
	b.steps = append(b.steps, s)
	for _, id := range patterns {
		own := &b.buckets[id]
		if callers == nil {
			own.everyone = append(own.everyone, position)
		} else if own.callers == nil {
			own.callers = map[string]*callerSteps{}
		}
		for _, caller := range callers {
			own.addCaller(caller, position, s.shadow)
		}
	}
}

func (b *bucket) addCaller(caller string, position int32, shadow bool) {
	if isOther(caller) {
		b.others = append(b.others, position)
		return
	}
	if b.callers[caller] == nil {
		b.callers[caller] = new(callerSteps)
	}
	named := b.callers[caller]
	named.steps, named.enforced = append(named.steps, position), named.enforced || !shadow
}

func isOther(caller string) bool { return fold(caller) == OtherCallers }
