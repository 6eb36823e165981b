package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestImportSentinel(t *testing.T) {
	directory := t.TempDir()
	file := func(name, text string) string {
		path := filepath.Join(directory, name)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	flow := file("flow.json", `[{"resource": "a", "count": 5}]`)
	hot := file("hot.json", `[{"resource": "a", "count": 5, "paramIdx": 1}]`)
	chain := file("chain.json", `[{"resource": "b", "count": 5, "strategy": 2, "refResource": "web"}]`)
	for _, c := range []struct {
		args     []string
		status   int
		out, err string
	}{
		{[]string{flow, flow}, 0, "name: flow-a-2", ""},
		{[]string{hot}, 0, "key: func:arg1", "hot.json:1: note: argument 1"},
		{[]string{hot, "--param", "1=query:sku", "--caller", "header:X-App"}, 0, "key: query:sku", ""},
		{[]string{flow, chain}, 1, "name: flow-a", `chain.json:1: the rule on "b" is left out`},
		{[]string{flow, file("bad.json", "[")}, 1, "", "bad.json: line 1"},
		{[]string{flow, filepath.Join(directory, "absent.json")}, 1, "", "absent.json"},
		{[]string{flow, "--kind", "flow"}, 1, "", "java-flow"},
		{[]string{flow, "--caller", "heder:X"}, 1, "", "the caller's key"},
	} {
		var out, err strings.Builder
		status := run(t.Context(), append([]string{"import-sentinel"}, c.args...), streams{&out, &err})
		holds := func(got, want string) bool { return strings.Contains(got, want) && (got == "") == (want == "") }
		if status != c.status || !holds(out.String(), c.out) || !holds(err.String(), c.err) {
			t.Errorf("%v: status %d\n%s%s", c.args, status, &out, &err)
		}
	}
}
