package sentinel

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/headroom/headroom/rules"
)

// rule is one of Sentinel's rules on its way into a rules file. If it fails, it is left out whole.
type rule struct {
	*record
	options        *Options
	file, resource string
	// out holds only what this rule becomes.
	out                *rules.File
	differences, notes []string
	// spaced says that a name with spaces around it was reported.
	spaced bool
}

func (r *rule) differ(format string, args ...any) {
	r.differences = append(r.differences, fmt.Sprintf(format, args...))
}

func (r *rule) note(format string, args ...any) {
	r.notes = append(r.notes, fmt.Sprintf(format, args...))
}

func (r *rule) checkAllRead(k *kind) {
	// Sentinel's dashboard adds these to every rule that it stores.
	r.ignore("id", "app", "ip", "port", "gmtCreate", "gmtModified")
	if keys := r.unread(); len(keys) > 0 {
		r.differ("%.40q are no keys of a %s rule, and were ignored; check their spelling", keys[:min(len(keys), 10)], k.name)
	}
}

// checkValid fails the rule if a rules file would not load with it.
func (r *rule) checkValid() {
	if r.err == nil {
		_, r.err = printed(r.out)
	}
}

// trimmed drops the spaces around a name, as a rules file would in silence.
func (r *rule) trimmed(written string) string {
	name := strings.TrimSpace(written)
	if name != written && name != "" && !r.spaced {
		r.spaced = true
		r.differ("Sentinel takes the space in %.40q for part of the name, so it never matched; it is now %.40q", written, name)
	}
	return name
}

func (r *rule) usesCaller() {
	if r.options.Caller == "" {
		r.note("Sentinel's origin is taken to be the request's tenant; if it comes from elsewhere, set caller, as in --caller header:X-Caller")
	}
}

// subject reads the resource, and returns a name and the patterns for what the rule becomes.
func (r *rule) subject(prefix string) (name string, match rules.Strings) {
	if r.resource = r.trimmed(r.text("resource")); r.resource == "" {
		r.fail("it has no resource, for which Sentinel drops the rule too; add one")
	}
	name = fmt.Sprintf("%s-%.45s", prefix, strings.Map(func(c rune) rune {
		if unicode.IsControl(c) {
			return '_'
		}
		return c
	}, r.resource))
	if r.flag("regex", false) {
		r.note("an expression is tried on route names and paths, and also holds for a resource with rules of its own, which Sentinel may exempt")
		return name, rules.Strings{"regex:" + r.resource}
	}
	return name, r.patterns(r.resource)
}

// addLimit gives each resource that a regular expression matches a count of its own, as Sentinel does.
func (r *rule) addLimit(limit rules.Limit) {
	if r.flag("regex", false) && limit.Counts == nil {
		if len(limit.Except) > 0 {
			r.differ("a limit with exceptions has one key, so the resources that its expression matches share each value's count")
		} else {
			limit.Key = append(limit.Key, "route")
		}
	}
	r.out.Limits = append(r.out.Limits, limit)
}

// The names that Sentinel's adapters give to resources.
var (
	webResource      = regexp.MustCompile(`^(?:([A-Z]+):)?(/.*)$`)
	plainSegment     = regexp.MustCompile(`^[\pL\pN_~@$+=,-][\pL\pN_~@$+=,.-]*$`)
	wildSegment      = regexp.MustCompile(`^(?::(\w+)|\{(\w+)\})$`)
	javaGRPCResource = regexp.MustCompile(`^\w+(\.\w+)+/\w+$`)
	outgoingResource = regexp.MustCompile(`^([A-Z]+:)?https?://`)
)

// patterns match a resource's own name as a route, and also the requests that
// an adapter of Sentinel's would have given that name.
func (r *rule) patterns(resource string) rules.Strings {
	named := "route:" + resource
	switch web := webResource.FindStringSubmatch(resource); {
	case web != nil:
		path, ok := pathPattern(web[2])
		if !ok {
			r.differ("%.80q cannot be said as a path pattern, so only a route of that very name matches; correct match by hand", resource)
			break
		}
		pattern := strings.TrimSpace(web[1] + " " + path)
		if pattern == resource {
			return rules.Strings{pattern}
		}
		return rules.Strings{pattern, named}
	case javaGRPCResource.MatchString(resource):
		return rules.Strings{"/" + resource, named}
	case outgoingResource.MatchString(resource):
		r.note("%.80q is an outgoing call; run it in guard.Do with that route name, or move the rule under outgoing", resource)
	}
	return rules.Strings{named}
}

// pathPattern rewrites Spring's /a/{id} and Gin's /a/:id as ServeMux would have them.
func pathPattern(path string) (pattern string, ok bool) {
	segments := strings.Split(path, "/")
	for i := 1; i < len(segments); i++ {
		switch wild := wildSegment.FindStringSubmatch(segments[i]); {
		case wild != nil:
			segments[i] = "{" + wild[1] + wild[2] + "}"
		case segments[i] == "" && i == len(segments)-1:
			segments[i] = "{$}" // or the slash would match the whole subtree
		case !plainSegment.MatchString(segments[i]):
			return "", false
		}
	}
	return strings.Join(segments, "/"), true
}
