package repotest

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

// layers lists the top directories from the bottom up. A package may depend on its own layer and those below.
var layers = [][]string{
	{"admit"},
	{"adaptive", "bbr", "gradient", "systemguard", "quota", "breaker"},
	{""},                  // package headroom
	{"client", "degrade"}, // built on a Guard
	{"middleware", "rules", "telemetry", "console"},
	{"cmd", "examples"},
}

// adapterLayer is the lowest that may know a transport.
const adapterLayer = 4

// topDirectory is false for a package of another module.
func topDirectory(importPath string) (string, bool) {
	below, ok := strings.CutPrefix(importPath+"/", module+"/")
	top, _, _ := strings.Cut(below, "/")
	return top, ok
}

func layerOf(top string) int {
	return slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, top) })
}

// list returns a field of go list that holds import paths, for each package that matches.
func list(t *testing.T, field string, patterns ...string) map[string][]string {
	t.Helper()
	listed := map[string][]string{}
	arguments := append([]string{"list", "-f", "{{.ImportPath}} {{join ." + field + ` " "}}`}, patterns...)
	for line := range strings.Lines(goCommand(t, arguments...)) {
		paths := strings.Fields(line)
		listed[paths[0]] = paths[1:]
	}
	return listed
}

func TestImportsPointOneWay(t *testing.T) {
	// Deps is transitive, so the shared internal packages are judged with those that use them.
	for name, dependencies := range list(t, "Deps", "./...") {
		top, _ := topDirectory(name)
		if top == "internal" {
			continue
		}
		if layerOf(top) < 0 {
			t.Errorf("%s is in no layer; add %q to layers", name, top)
			continue
		}
		for _, dependency := range dependencies {
			if other, ours := topDirectory(dependency); ours && layerOf(other) > layerOf(top) {
				t.Errorf("%s depends on %s, which is in a layer above it", name, dependency)
			}
		}
	}
}

func TestMechanismsKnowNoTransport(t *testing.T) {
	for name, imports := range list(t, "Imports", "./...") {
		if top, _ := topDirectory(name); layerOf(top) < 0 || layerOf(top) >= adapterLayer {
			continue
		}
		for _, imported := range imports {
			if imported == "net/http" || strings.HasPrefix(imported, "google.golang.org/grpc") {
				t.Errorf("%s imports %s", name, imported)
			}
		}
	}
}

func TestAnHTTPServiceLinksNothingHeavy(t *testing.T) {
	heavy := []string{"grpc", "protobuf", "redis", "opentelemetry", "prometheus", "yaml", "chromedp"}
	for name, dependencies := range list(t, "Deps", ".", "./middleware/http", "./console") {
		for _, dependency := range dependencies {
			if slices.ContainsFunc(heavy, func(word string) bool { return strings.Contains(dependency, word) }) {
				t.Errorf("%s links %s", name, dependency)
			}
		}
	}
}

func TestTheModuleCanBeInstalled(t *testing.T) {
	var file struct{ Replace, Exclude []json.RawMessage }
	if err := json.Unmarshal([]byte(goCommand(t, "mod", "edit", "-json")), &file); err != nil {
		t.Fatal(err)
	}
	if len(file.Replace)+len(file.Exclude) > 0 {
		t.Errorf("go install refuses a module with replace or exclude: %s %s", file.Replace, file.Exclude)
	}
}
