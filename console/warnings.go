package console

import (
	"fmt"

	"github.com/headroom/headroom/admit"
)

// warnings are what needs attention although it may refuse no incoming request.
func warnings(now *admit.Snapshot) (warnings []string) {
	add := func(format string, values ...any) { warnings = append(warnings, fmt.Sprintf(format, values...)) }
	if now.Rules.Error != "" {
		add("The latest rules could not be loaded, so the earlier ones stay in force: %s", now.Rules.Error)
	}
	for _, store := range now.Rules.Stores {
		if !store.DownSince.IsZero() {
			add("%s has been down for %s, so shared limits are not counted across instances: %s", store.Name, formatAge(now.Time.Sub(store.DownSince)), store.Error)
		}
	}
	if open := openBreakers(now, false); len(open) > 0 {
		add("Breakers that are not closed: %s.", formatList(open))
	}
	if level := now.Degradation; level.Pinned {
		add("The degradation level is pinned at %d, and does not follow the load.", level.Level)
	} else if level.Level > 0 {
		add("The service is degraded to level %d.", level.Level)
	}
	if off := featuresOff(now); len(off) > 0 {
		add("Features that are off: %s.", formatList(off))
	}
	return warnings
}

func openBreakers(now *admit.Snapshot, withShadows bool) (names []string) {
	for _, breaker := range now.Outgoing.Breakers {
		if breaker.Refusing() || withShadows && breaker.State != "closed" {
			names = append(names, breaker.Name)
		}
	}
	return names
}

func featuresOff(now *admit.Snapshot) (names []string) {
	for _, feature := range now.Degradation.Features {
		if !feature.On {
			names = append(names, feature.Name)
		}
	}
	return names
}
