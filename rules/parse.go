package rules

import (
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The limits on a rules file. A text past one is rejected.
const (
	// MaxSize is the most bytes in a text.
	MaxSize = 4 << 20
	// MaxRules is the most routes, lists, limits, breakers, dependencies and features, together.
	MaxRules = 20_000
	// maxPatterns is the most patterns, in all. maxExpressions of them may be
	// regular expressions, which are tried one by one on every request.
	maxPatterns    = 50_000
	maxExpressions = 500
	// maxAliasedSize is the most bytes of keys and values that YAML aliases may repeat, in all.
	maxAliasedSize = MaxSize
)

// Parse reads and validates a text in YAML or JSON. Its error is an *Error.
func Parse(text []byte) (*File, error) {
	parsed, err := parse(text, nil)
	if err != nil {
		return nil, err
	}
	return parsed.File, nil
}

// document is a valid file and the lines on which its parts stand.
type document struct {
	*File
	lines map[place]int
}

// parse also checks that the program provides what the text needs, unless provided is nil.
func parse(text []byte, provided *options) (*document, error) {
	root, err := readYAML(text)
	if err != nil {
		return nil, err
	}
	if err := checkVersion(root); err != nil {
		return nil, err
	}
	if err := checkAliases(root); err != nil {
		return nil, err
	}
	file := new(File)
	d := decoder{lines: map[place]int{}, fields: map[reflect.Type]*fieldSet{}}
	d.decode("the file", root, reflect.ValueOf(file).Elem())
	if len(d.problems) > 0 {
		return nil, &Error{d.problems}
	}
	parsed := &document{file, d.lines}
	// A trial compilation, which touches nothing that is running, finds what decoding cannot.
	if _, err := compile(parsed, new(ruleSet), provided, nil); err != nil {
		return nil, err
	}
	return parsed, nil
}

// checkVersion comes first, so that a file from a later release gets one message and not one for each new key.
func checkVersion(root *yaml.Node) error {
	if root.Kind != yaml.MappingNode {
		return rejection(root.Line, `this is not a rules file, which starts with "version: 1"; for Sentinel's rules, run headroom import-sentinel`)
	}
	for i := 0; i < len(root.Content); i += 2 {
		if fold(root.Content[i].Value) == "version" {
			value := root.Content[i+1]
			if version, _ := parseNumber(strings.TrimSpace(value.Value)); version != FormatVersion {
				return rejection(value.Line, `version %s is unknown to this release; write "version: 1", or upgrade Headroom`, quote(value.Value))
			}
			return nil
		}
	}
	return rejection(root.Line, `version is missing; start the file with "version: 1"`)
}
