package rules

import (
	"maps"
	"slices"
	"strings"
)

// exceptions checks a limit's exceptions, and returns them under the values that requests will have.
func (c *compiler) exceptions(limit *Limit, keys []key) (_ map[string]Exception, ok bool) {
	before, spelt := c.failures, make(map[string]Exception, len(limit.Except))
	for _, written := range slices.Sorted(maps.Keys(limit.Except)) {
		line, exception := c.at(mapEntry{&limit.Except, written}), limit.Except[written]
		value, whole := spellCombination(written, keys)
		switch _, repeated := spelt[value]; {
		case !whole:
			c.fail(line, "the exception for %s can never match a key of %d parts; write a value for each, as in a|b", quote(written), len(keys))
		case repeated:
			c.fail(line, "the exception for %s is there twice, in different spellings; keep one", quote(value))
		case exception.Unlimited && len(keys) == 1 && keys[0].String() == c.address.String():
			c.network(value, line)
		case exception.Unlimited:
		case exception.Rate.IsZero() && limit.Concurrency == nil:
			c.fail(line, "the exception for %s has no period; write a rate, such as 10/s", quote(written))
		case !exception.Rate.IsZero() && limit.Concurrency != nil:
			c.fail(line, "the exception for %s is a rate, in a limit on concurrency; write a whole number", quote(written))
		}
		spelt[value] = exception
	}
	return spelt, c.failures == before
}

// spellCombination is key.spell for "a|b". whole is false if a part is missing.
func spellCombination(written string, keys []key) (value string, whole bool) {
	parts := strings.SplitN(written, "|", len(keys))
	for i := range parts {
		parts[i] = keys[i].spell(strings.TrimSpace(parts[i]))
	}
	return strings.Join(parts, "|"), len(parts) == len(keys)
}
