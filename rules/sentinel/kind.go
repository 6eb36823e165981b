package sentinel

import "slices"

// kind is one of Sentinel's rule formats. A file does not say which it is.
type kind struct {
	name string
	// telltales are the keys of which any one gives the kind away, once the kinds before it are ruled out.
	telltales []string
	convert   func(*rule)
}

func allKinds() []kind {
	return []kind{
		{"java-gateway", []string{"resourceMode", "intervalSec", "paramItem", "predicateItems"}, javaGateway},
		{"java-param-flow", []string{"paramIdx"}, javaParamFlow},
		{"java-degrade", []string{"timeWindow"}, javaDegrade},
		{"java-flow", []string{"count"}, javaFlow},
		{"java-system", []string{"highestSystemLoad", "highestCpuUsage", "qps", "avgRt", "maxThread"}, javaSystem},
		{"java-authority", []string{"limitApp"}, javaAuthority},
		{"go-system", []string{"triggerCount"}, goSystem},
		{"go-breaker", []string{"retryTimeoutMs"}, goBreaker},
		{"go-hotspot", []string{"paramIndex", "paramKey", "durationInSec", "specificItems", "paramsMaxCapacity"}, goHotspot},
		{"go-isolation", []string{"metricType"}, goIsolation},
		{"go-flow", []string{"threshold"}, goFlow},
	}
}

// Kinds returns the values that Options.Kind takes.
func Kinds() (names []string) {
	for _, k := range allKinds() {
		names = append(names, k.name)
	}
	return names
}

func kindNamed(name string) *kind {
	return firstKind(func(k *kind) bool { return k.name == name })
}

func detect(records ...*record) *kind {
	return firstKind(func(k *kind) bool {
		return slices.ContainsFunc(records, func(r *record) bool { return slices.ContainsFunc(k.telltales, r.has) })
	})
}

func firstKind(wanted func(*kind) bool) *kind {
	for _, k := range allKinds() {
		if wanted(&k) {
			return &k
		}
	}
	return nil
}

func javaGateway(r *rule) {
	r.resource = r.text("resource")
	r.fail("a gateway rule names a route or API group that the gateway defines; write a limit with match and key in its place")
}
