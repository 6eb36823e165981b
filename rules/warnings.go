package rules

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/headroom/headroom/internal/wire"
	"github.com/headroom/headroom/rules/internal/pattern"
)

// Check is Parse that also returns warnings: rules that are valid but can never
// match, or are unlikely to do what was meant. It returns the first 20 at most.
func Check(text []byte) (file *File, warnings []Problem, err error) {
	parsed, err := parse(text, nil)
	if err != nil {
		return nil, nil, err
	}
	return parsed.File, parsed.warnings(), nil
}

// reviewer looks through a valid document for what to warn of.
type reviewer struct {
	*document
	// exempt has the patterns of exempt routes, each with its line as its id.
	exempt   pattern.Index
	problems []Problem
}

func (d *document) warnings() []Problem {
	r := &reviewer{document: d}
	r.proxies()
	r.routes()
	for i := range d.Lists {
		r.list(&d.Lists[i])
	}
	for i := range d.Limits {
		r.limit(&d.Limits[i])
	}
	r.costs()
	for i := range d.Breakers {
		r.exemptable("breaker", &d.Breakers[i].Name, d.Breakers[i].Match)
	}
	for i := range d.Outgoing {
		for j := range d.Outgoing[i].Limits {
			r.patterns(d.Outgoing[i].Limits[j].Match, func(*pattern.Pattern, string, int) {})
		}
	}
	slices.SortStableFunc(r.problems, byLine)
	return r.problems
}

func (r *reviewer) warn(line int, format string, args ...any) {
	if len(r.problems) < maxProblems {
		r.problems = append(r.problems, Problem{line, fmt.Sprintf(format, args...)})
	}
}

// patterns warns of each doubtful pattern, and visits the others.
func (r *reviewer) patterns(match Strings, visit func(p *pattern.Pattern, text string, line int)) {
	for i, text := range match {
		p, _ := pattern.Parse(text) // the document is valid
		if doubt := p.Doubt(); doubt != "" {
			r.warn(r.at(&match[i]), "%s may never match: %s", quote(text), doubt)
		} else {
			visit(p, text, r.at(&match[i]))
		}
	}
}

func (r *reviewer) proxies() {
	for i, text := range r.TrustedProxies {
		if network, err := netip.ParsePrefix(text); err == nil && network.Bits() == 0 {
			r.warn(r.at(&r.TrustedProxies[i]), "trusting %s lets any client choose its own address; list only your proxies", text)
		}
	}
}

func (r *reviewer) routes() {
	type setting struct{ shape, key string }
	firstLines := map[setting]int{}
	// An exception to an exemption may leave a part of any pattern guarded.
	exemptionsAreWhole := !slices.ContainsFunc(r.Routes, func(route Route) bool { return route.Exempt != nil && !*route.Exempt })
	for i := range r.Routes {
		route := &r.Routes[i]
		keys := route.settings()
		if keys == nil && route.Feature == "" {
			r.warn(r.at(route), "this route sets nothing; add priority, cost, tenant, exempt or feature")
		}
		r.patterns(route.Match, func(p *pattern.Pattern, text string, line int) {
			for _, key := range keys {
				if first, set := firstLines[setting{p.Shape(), key}]; set {
					r.warn(line, "the %s of %s can never apply: line %d sets it for the same requests; remove one", key, quote(text), first)
				} else {
					firstLines[setting{p.Shape(), key}] = line
				}
			}
			if _, repeated := firstLines[setting{p.Shape(), ""}]; route.Exempt != nil && exemptionsAreWhole && !repeated {
				firstLines[setting{p.Shape(), ""}] = line
				r.exempt.Add(p, int32(line))
			}
		})
	}
}

func (r *Route) settings() (keys []string) {
	for _, setting := range []struct {
		key string
		set bool
	}{{"priority", r.Priority != ""}, {"cost", r.Cost != 0}, {"tenant", r.Tenant != ""}, {"exempt", r.Exempt != nil}} {
		if setting.set {
			keys = append(keys, setting.key)
		}
	}
	return keys
}

func (r *reviewer) list(list *List) {
	r.patterns(list.Match, func(_ *pattern.Pattern, text string, line int) { r.probe("list", list.Name, text, line) })
	denied := make(map[string]bool, len(list.Deny))
	for _, member := range list.Deny {
		denied[member] = true
	}
	for i, member := range list.Allow {
		if denied[member] {
			r.warn(r.at(&list.Allow[i]), "%s is both allowed and denied, and deny wins; remove one", quote(member))
		}
	}
}

func (r *reviewer) limit(limit *Limit) {
	r.exemptable("limit", &limit.Name, limit.Match)
	if limit.Counts != nil {
		r.exemptable("limit", &limit.Name, limit.Counts)
	}
	for i, text := range limit.Key {
		if fold(text) == "header:xforwardedfor" {
			r.warn(r.at(&limit.Key[i]), "a client can put anything in X-Forwarded-For; use key: ip, and list your proxies in trusted_proxies")
		}
	}
}

func (r *reviewer) exemptable(kind string, name *string, match Strings) {
	r.patterns(orEverything(match), func(p *pattern.Pattern, text string, line int) {
		if lines := r.exempt.Covering(p); lines != nil {
			r.warn(cmp.Or(line, r.at(name)), "%s %s can never match %s: line %d exempts all of it; narrow that route, or remove this",
				kind, quote(*name), quote(text), lines[0])
		} else {
			r.probe(kind, *name, text, line)
		}
	})
}

// costs warns of a route whose every request costs more than some limit on it ever holds.
func (r *reviewer) costs() {
	if !slices.ContainsFunc(r.Routes, func(route Route) bool { return route.Cost > 1 }) {
		return
	}
	// tightest has, for each pattern in index, the limit on it that holds the least.
	var index pattern.Index
	var tightest []*Limit
	ids := map[string]int{}
	for i := range r.Limits {
		limit := &r.Limits[i]
		if limit.capacity() == 0 {
			continue
		}
		for _, text := range orEverything(limit.Match) {
			p, _ := pattern.Parse(text)
			if id, known := ids[p.Shape()]; !known {
				ids[p.Shape()] = len(tightest)
				index.Add(p, int32(len(tightest)))
				tightest = append(tightest, limit)
			} else if limit.capacity() < tightest[id].capacity() {
				tightest[id] = limit
			}
		}
	}
	for i := range r.Routes {
		route := &r.Routes[i]
		for _, text := range route.Match {
			p, _ := pattern.Parse(text)
			for _, id := range index.Covering(p) {
				if limit := tightest[id]; int64(route.Cost) > limit.capacity() {
					r.warn(r.at(&route.Cost), "%s can never pass limit %s, which holds %d at most; lower the cost, or raise the limit's burst or rate",
						quote(text), quote(limit.Name), limit.capacity())
				}
			}
		}
	}
}

// capacity is the largest cost that can pass, or 0 if the limit is not about cost or is meant to refuse everything.
func (l *Limit) capacity() int64 {
	if l.Rate.Count == 0 || l.Algorithm == Pacing || l.Algorithm == WarmUp && l.MaxWait != nil && *l.MaxWait > 0 {
		return 0
	}
	return cmp.Or(l.Burst, l.Rate.Count)
}

func (r *reviewer) probe(kind, name, text string, line int) {
	if path := strings.TrimPrefix(text, "GET "); wire.IsHTTPProbe(path) || wire.IsGRPCProbe(path) {
		r.warn(line, "%s %s can never match %s: health checks skip all rules; remove it, or give the middleware WithGuardedProbes", kind, quote(name), quote(text))
	}
}
