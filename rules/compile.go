package rules

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/degrade"
	"github.com/headroom/headroom/quota"
)

const maxNameBytes = 200

// ruleSet is one version of the rules, compiled.
type ruleSet struct {
	guard  headroom.Policy
	calls  client.Policy
	levels degrade.Policy
	// named holds the lists, limits and breakers, from which the next version takes their state.
	named   map[string]admit.Source
	sources []admit.Source
}

// replace compiles a valid document and puts it in force in place of r.
func (r *ruleSet) replace(parsed *document, guard *headroom.Guard, provided *options) (*ruleSet, error) {
	next, err := compile(parsed, r, provided, guard)
	if err == nil {
		// Only this one can still fail, on bounds that contradict the program's own, so it goes first.
		err = guard.SetPolicy(next.guard)
	}
	if err == nil && provided.calls != nil {
		err = provided.calls.SetPolicy(next.calls)
	}
	if err == nil && provided.levels != nil {
		err = provided.levels.SetPolicy(next.levels)
	}
	return next, err
}

func (r *ruleSet) report(snapshot *admit.Snapshot) {
	for _, source := range r.sources {
		source.Report(snapshot)
	}
}

// compiler turns a document into a ruleSet, and gathers its problems on the way.
type compiler struct {
	*document
	previous, next *ruleSet
	// provided is nil when no program is at hand, and then anything may be referred to.
	provided *options
	// guard is nil in a trial, which must leave the store and the levels alone.
	guard *headroom.Guard

	address quota.Key
	caller  key
	// nameLines has the line on which each name was first used.
	nameLines                     map[string]int
	patternCount, expressionCount int
	problems                      []Problem
	// failures also counts the problems that were left out.
	failures int
}

func compile(parsed *document, previous *ruleSet, provided *options, guard *headroom.Guard) (*ruleSet, error) {
	if count := parsed.ruleCount(); count > MaxRules {
		return nil, rejection(0, "there are %d rules, over the limit of %d; join some with a list of patterns, a key or except", count, MaxRules)
	}
	c := &compiler{
		document: parsed, previous: previous, provided: provided, guard: guard,
		next: &ruleSet{named: map[string]admit.Source{}}, nameLines: map[string]int{},
	}
	c.identities()
	c.degradation()
	c.next.guard = headroom.Policy{Checks: c.incoming(), Gate: c.gate(&c.Gate), Ceilings: c.ceilings()}
	c.outgoing()
	if len(c.problems) > 0 {
		slices.SortStableFunc(c.problems, byLine)
		return nil, &Error{c.problems}
	}
	return c.next, nil
}

func (f *File) ruleCount() int {
	count := len(f.Routes) + len(f.Lists) + len(f.Limits) + len(f.Breakers) + len(f.Degradation.Features)
	for i := range f.Outgoing {
		count += 1 + len(f.Outgoing[i].Breakers) + len(f.Outgoing[i].Limits)
	}
	return count
}

func (c *compiler) incoming() []admit.Check {
	b := c.newTable()
	c.tenants(b.table)
	for i := range c.Lists {
		c.list(b, &c.Lists[i])
	}
	c.routes(b)
	b.firstExemptable = int32(len(b.steps))
	for i := range c.Limits {
		c.limit(b, &c.Limits[i])
	}
	for i := range c.Breakers {
		c.breaker(b, &c.Breakers[i])
	}
	return b.checks()
}

func (c *compiler) share(key string, percent *Percent) float64 {
	if *percent > 1 {
		c.fail(c.at(percent), "%s is %v; set it to 100%% or less", key, *percent)
	}
	return min(float64(*percent), 1)
}

// name checks the name of a list, limit or breaker.
func (c *compiler) name(kind string, name *string, line int) {
	line = cmp.Or(c.at(name), line)
	switch first, taken := c.nameLines[*name]; {
	case *name == "":
		c.fail(line, "a %s has no name; add one, which refusals and metrics will show", kind)
	case len(*name) > maxNameBytes || strings.ContainsFunc(*name, unicode.IsControl):
		c.fail(line, "the name %s is over %d bytes or has a control character; use a short, plain one", quote(*name), maxNameBytes)
	case taken:
		c.fail(line, "the name %s is already used on line %d; rename one", quote(*name), first)
	default:
		c.nameLines[*name] = line
	}
}

// keep has a rule show in snapshots and pass its state to the next version.
func (c *compiler) keep(name string, rule admit.Source) {
	c.next.named[name], c.next.sources = rule, append(c.next.sources, rule)
}

// at returns the line of the first of places that the text has.
func (d *document) at(places ...place) int {
	for _, p := range places {
		if line := d.lines[p]; line > 0 {
			return line
		}
	}
	return 0
}

// fail records a problem, unless its line has one: a second is most often an echo of the first.
func (c *compiler) fail(line int, format string, args ...any) {
	if c.failures++; c.failures <= maxProblems && !slices.ContainsFunc(c.problems, func(p Problem) bool { return p.Line == line }) {
		c.problems = append(c.problems, Problem{line, fmt.Sprintf(format, args...)})
	}
}

// check records a mechanism's own objection to the settings in record. Each
// bound is thus written once, in the mechanism. The names of Go fields in the
// message become the file's keys, and the first one gives the line.
func (c *compiler) check(err error, record place) {
	if err == nil || c.failures >= maxProblems {
		return
	}
	value, line := reflect.ValueOf(record).Elem(), 0
	quotedOrField := regexp.MustCompile(quotedString + `|\b[A-Z]\w+`)
	message := quotedOrField.ReplaceAllStringFunc(cmp.Or(errors.Unwrap(err), err).Error(), func(word string) string {
		field, ok := value.Type().FieldByName(word)
		if !ok {
			return word
		}
		line = cmp.Or(line, c.at(value.FieldByIndex(field.Index).Addr().Interface()))
		return keyName(field)
	})
	c.fail(cmp.Or(line, c.at(record)), "%.300s", message)
}
