package rules

import (
	"cmp"
	"context"
	"slices"

	"github.com/headroom/headroom/admit"
	"github.com/headroom/headroom/rules/internal/pattern"
)

// traits is what the entries of routes say about one pattern. A zero field says nothing.
type traits struct {
	// rank orders the patterns from the most specific.
	rank     int32
	priority *admit.Priority
	cost     int32
	exempt   *bool
	tenant   valueFunc
}

func (c *compiler) routes(b *tableBuilder) {
	priorities := map[Priority]*admit.Priority{
		Critical: new(admit.Critical), Normal: new(admit.Normal), Sheddable: new(admit.Sheddable),
	}
	var described []int32
	for i := range c.Routes {
		route := &c.Routes[i]
		if route.Match == nil {
			c.fail(c.at(route), "a route has no match; add one, such as match: /api/")
			continue
		}
		ids := b.patterns(&route.Match)
		var tenant valueFunc
		if route.Tenant != "" {
			tenant = c.key(route.Tenant, c.at(&route.Tenant), b.wildcardsOf(ids)).Of
		}
		for _, id := range ids {
			if b.buckets[id].traits == nil {
				b.buckets[id].traits, described = new(traits), append(described, id)
			}
			own := b.buckets[id].traits
			own.priority, own.exempt = cmp.Or(own.priority, priorities[route.Priority]), cmp.Or(own.exempt, route.Exempt)
			if own.cost = cmp.Or(own.cost, int32(route.Cost)); own.tenant == nil {
				own.tenant = tenant
			}
		}
		if route.Feature != "" {
			b.addStep(step{check: c.feature(&route.Feature)}, ids, nil)
		}
	}
	slices.SortStableFunc(described, func(x, y int32) int { return pattern.Compare(b.buckets[x].pattern, b.buckets[y].pattern) })
	for rank, id := range described {
		b.buckets[id].traits.rank = int32(rank)
	}
}

func (c *compiler) tenants(t *table) {
	if c.Tenants.Key != "" {
		t.tenant = c.key(c.Tenants.Key, c.at(&c.Tenants.Key), nil).Of
	}
	t.weights = make(map[string]float32, len(c.Tenants.Weights))
	for name, weight := range c.Tenants.Weights {
		if t.weights[name] = float32(weight); weight < 0.001 || weight > 1e6 {
			c.fail(c.at(mapEntry{&c.Tenants.Weights, name}), "the weight of %s is %v; set it from 0.001 to 1000000", quote(name), weight)
		}
	}
}

// describe gives the request its priority, cost, tenant and weight, and reports whether it is exempt.
func (t *table) describe(ctx context.Context, s *scope, request *admit.Request) (exempt bool) {
	s.described = s.described[:0]
	for i, hit := range s.search.Hits {
		if own := t.buckets[hit.ID].traits; own != nil {
			s.described = append(s.described, pack(own.rank, i))
		}
	}
	if len(s.described) > 0 {
		slices.Sort(s.described)
		exempt = t.applyTraits(ctx, s, request)
	}
	if request.Tenant == "" && t.tenant != nil {
		request.Tenant = t.tenant(ctx, request)
	}
	if len(t.weights) > 0 {
		request.Weight = cmp.Or(t.weights[request.Tenant], request.Weight)
	}
	return exempt
}

// applyTraits goes from the least specific pattern to the most, so that the
// last word is the most specific. A match that is not exact can only make things
// worse for the request: no spelling of a path earns it anything.
func (t *table) applyTraits(ctx context.Context, s *scope, request *admit.Request) (exempt bool) {
	hasOwnTenant := request.Tenant != ""
	for _, packed := range slices.Backward(s.described) {
		_, hit := s.unpack(packed)
		own, exact := t.buckets[hit.ID].traits, s.search.Exact(hit)
		if own.priority != nil && (exact || *own.priority < request.Priority) {
			request.Priority = *own.priority
		}
		if own.cost != 0 && (exact || own.cost > request.Cost) {
			request.Cost = own.cost
		}
		if own.exempt != nil && (exact || !*own.exempt) {
			exempt = *own.exempt
		}
		if own.tenant != nil && !hasOwnTenant && (exact || request.Tenant == "") {
			request.Tenant = own.tenant(s.at(ctx, hit), request)
		}
	}
	return exempt
}
