package rules_test

import (
	"bytes"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/headroom/headroom/rules"
)

func fitsSchema(t *testing.T, text string) error {
	t.Helper()
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(rules.Schema))
	must(t, err)
	compiler := jsonschema.NewCompiler()
	must(t, compiler.AddResource("schema.json", document))
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(asJSON(t, text)))
	must(t, err)
	return compiler.MustCompile("schema.json").Validate(value)
}

func TestTheSchemaTakesEveryKeyAndRejectsMistakes(t *testing.T) {
	must(t, fitsSchema(t, fullText(t)))
	for _, text := range []string{"limits: []", limit("brust: 1"), limit("rate: fast"), limit("algorithm: guess"), limit("burst: 0")} {
		if fitsSchema(t, text) == nil {
			t.Errorf("the schema takes %q", text)
		}
	}
}

func TestEveryKeyIsDocumentedAndTested(t *testing.T) {
	manual, err := os.ReadFile("../docs/rules.md")
	must(t, err)
	for _, key := range regexp.MustCompile(`"description": "(\w+) `).FindAllStringSubmatch(rules.Schema, -1) {
		if !regexp.MustCompile("`"+key[1]+"[`:]|(?m)^[ -]*"+key[1]+":").Match(manual) || !strings.Contains(fullText(t), key[1]+":") {
			t.Errorf("%s is missing from docs/rules.md or testdata/full.yaml", key[1])
		}
	}
}

func TestRulesInTheDocsAreValid(t *testing.T) {
	snippets, found, root := regexp.MustCompile("(?s)```ya?ml\r?\n(version: 1.*?)```"), 0, os.DirFS("..")
	must(t, fs.WalkDir(root, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".md") {
			return err
		}
		page, err := fs.ReadFile(root, path)
		for _, snippet := range snippets.FindAllSubmatch(page, -1) {
			found++
			if _, warnings, err := rules.Check(snippet[1]); err != nil || warnings != nil {
				t.Errorf("%s: %v %v\n%s", path, err, warnings, snippet[1])
			}
		}
		return err
	}))
	if found == 0 {
		t.Error("found no rules in the docs")
	}
}
