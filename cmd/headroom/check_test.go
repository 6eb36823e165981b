package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func tempFile(t testing.TB, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// expectRun runs a command line, checks its status and that it wrote want, and returns its standard output.
func expectRun(t *testing.T, status int, want string, args ...string) string {
	t.Helper()
	var out, errs strings.Builder
	if got := run(t.Context(), args, streams{&out, &errs}); got != status || !strings.Contains(out.String()+errs.String(), want) {
		t.Errorf("%q: got status %d and\n%s%swant %d and %q", args, got, &out, &errs, status, want)
	}
	return out.String()
}

func TestCheck(t *testing.T) {
	expectRun(t, 0, "routes 2, lists 0, limits 4", "check", "--strict", "../../rules/testdata/example.yaml")
	expectRun(t, 1, "missing.yaml", "check", "missing.yaml")
	expectRun(t, 1, `line 2: unknown key "limts"; did you mean "limits"?`, "check", tempFile(t, "version: 1\nlimts: []"))
	dead := tempFile(t, "version: 1\nroutes: [{match: /a/, exempt: true}]\nlimits: [{name: b, match: /a/b, rate: 5 per minute}]")
	expectRun(t, 0, `warning: line 3: limit "b" can never match`, "check", dead)
	expectRun(t, 1, "--strict", "check", "--strict", dead)
	expectRun(t, 0, "rate: 5/m\n", "check", "--print", dead)
}

func TestSchema(t *testing.T) {
	if !json.Valid([]byte(expectRun(t, 0, `"trusted_proxies"`, "schema"))) {
		t.Error("the schema is not JSON")
	}
}
