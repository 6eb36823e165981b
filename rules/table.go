package rules

import (
	"context"
	"slices"
	"sync"

	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/rules/internal/pattern"
)

// table is compiled rules as one admit.Check. It finds the rules that match a
// request, and runs only those. It never changes once it is in force.
type table struct {
	index pattern.Index
	// buckets has the rules of each pattern, by the pattern's id in index.
	buckets []bucket
	// steps are in the order in which they run.
	steps []step
	// firstExemptable is the first of the steps that an exempt request skips.
	firstExemptable int32

	tenant, caller valueFunc
	weights        map[string]float32
	scopes         sync.Pool
}

// bucket holds the rules that have one pattern. Its numbers are positions in table.steps.
type bucket struct {
	pattern *pattern.Pattern
	// traits is nil unless an entry of routes has the pattern.
	traits   *traits
	everyone []int32
	// callers is nil unless a limit on the pattern is for some callers only.
	callers map[string]*callerSteps
	others  []int32
}

type callerSteps struct {
	steps []int32
	// enforced says that one of the steps is not in shadow.
	enforced bool
}

// step is one list, feature, limit or breaker.
type step struct {
	check  admit.Check
	shadow bool
	// wildcards are those of the step's patterns that its key reads.
	wildcards []string
}

// scope is the pooled memory of one check. While a step whose key has a path
// value runs, it stands in for the context, and so carries the match to the key.
type scope struct {
	context.Context
	hit    pattern.Hit
	search pattern.Search
	// matches and described hold a rank in their high half, to sort by, and a position in search.Hits in their low half.
	matches, described []uint64
}

func pack(rank int32, hit int) uint64 { return uint64(rank)<<32 | uint64(hit) }

func (s *scope) unpack(packed uint64) (rank int32, hit pattern.Hit) {
	return int32(packed >> 32), s.search.Hits[uint32(packed)]
}

func (s *scope) at(ctx context.Context, hit pattern.Hit) context.Context {
	s.Context, s.hit = ctx, hit
	return s
}

// Check runs the rules that match the request.
func (t *table) Check(ctx context.Context, admission *admit.Admission) (refusal *admit.Refusal) {
	s, _ := t.scopes.Get().(*scope)
	if s == nil {
		s = new(scope)
	}
	if t.index.Find(ctx, &admission.Request, &s.search) {
		exempt := t.describe(ctx, s, &admission.Request)
		t.collect(ctx, s, &admission.Request)
		refusal = t.run(ctx, s, admission, exempt)
	} else {
		refusal = &admit.Refusal{Reason: admit.ReasonDenied, Rule: "long ambiguous path"}
	}
	s.Context = nil
	s.search.Forget()
	t.scopes.Put(s)
	return refusal
}

// collect fills in s.matches, in the order of their steps.
func (t *table) collect(ctx context.Context, s *scope, request *admit.Request) {
	s.matches = s.matches[:0]
	for i, hit := range s.search.Hits {
		b := &t.buckets[hit.ID]
		for _, position := range b.everyone {
			s.matches = append(s.matches, pack(position, i))
		}
		if b.callers == nil {
			continue
		}
		named := b.callers[t.caller(ctx, request)]
		if named != nil {
			for _, position := range named.steps {
				s.matches = append(s.matches, pack(position, i))
			}
		}
		for _, position := range b.others {
			// Trying out a limit for one caller in shadow must not free it from those in force.
			if named == nil || !named.enforced && !t.steps[position].shadow {
				s.matches = append(s.matches, pack(position, i))
			}
		}
	}
	if !slices.IsSorted(s.matches) {
		slices.Sort(s.matches)
	}
}

func (t *table) run(ctx context.Context, s *scope, admission *admit.Admission, exempt bool) *admit.Refusal {
	for i, match := range s.matches {
		position, hit := s.unpack(match)
		if exempt && position >= t.firstExemptable {
			break
		}
		step, stepCtx := &t.steps[position], ctx
		if s.repeats(i, step.wildcards) {
			continue
		}
		if step.wildcards != nil {
			stepCtx = s.at(ctx, hit)
		}
		if refusal := step.check.Check(stepCtx, admission); refusal != nil {
			return refusal
		}
	}
	admission.Exempt = exempt
	return nil
}

// repeats reports whether an earlier match has run the same step with the same
// path values. A path that can be read with different values is charged to each.
func (s *scope) repeats(i int, wildcards []string) bool {
	for j := i - 1; j >= 0 && s.matches[j]>>32 == s.matches[i]>>32; j-- {
		_, hit := s.unpack(s.matches[i])
		_, earlier := s.unpack(s.matches[j])
		if !slices.ContainsFunc(wildcards, func(name string) bool { return s.search.Value(hit, name) != s.search.Value(earlier, name) }) {
			return true
		}
	}
	return false
}
