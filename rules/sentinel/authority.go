package sentinel

import (
	"strings"

	"github.com/headroom/headroom/rules"
)

func javaAuthority(r *rule) {
	const deny = 1
	list := rules.List{Key: "caller"}
	list.Name, list.Match = r.subject("authority")
	var callers rules.Strings
	for written := range strings.SplitSeq(r.text("limitApp"), ",") {
		caller := strings.TrimSpace(written)
		if caller == "" {
			continue
		}
		if caller != written && len(r.differences) == 0 {
			r.differ("Sentinel takes the space in %.40q for part of the name, so it never matched; it is now %.40q", written, caller)
		}
		callers = append(callers, caller)
	}
	if len(callers) == 0 {
		r.fail("limitApp names no caller, for which Sentinel drops the rule too; add one")
	}
	if r.choice("strategy", 0, deny) == deny {
		list.Deny = callers
	} else {
		list.Allow = append(callers, "") // Sentinel lets a request with no origin through
	}
	r.usesCaller()
	r.out.Lists = append(r.out.Lists, list)
}
