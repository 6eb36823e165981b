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
		if caller := r.trimmed(written); caller != "" {
			callers = append(callers, caller)
		}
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
