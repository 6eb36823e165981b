package rules

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The limits on a rules file. A text past one is rejected.
const (
	// MaxSize is the most bytes in a text.
	MaxSize = 4 << 20
	// MaxRules is the most routes, lists, limits, breakers, dependencies and features, together.
	MaxRules = 20_000
	// MaxPatterns is the most patterns, in all. MaxExpressions of them may be
	// regular expressions, which are tried one by one on every request.
	MaxPatterns    = 50_000
	MaxExpressions = 500
	// MaxAliasedSize is the most bytes of keys and values that YAML aliases may repeat, in all.
	MaxAliasedSize = MaxSize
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

func errTooLarge() *Error {
	return rejection(0, "the text is over the limit of %d MiB; use ranges, wildcards and keys in place of long lists", MaxSize>>20)
}

func readYAML(text []byte) (*yaml.Node, error) {
	if len(text) > MaxSize {
		return nil, errTooLarge()
	}
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(withYAMLEscapes(text))); ; {
		var node yaml.Node
		switch err := decoder.Decode(&node); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, rejection(0, `the text is empty; for no rules, write "version: 1"`)
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxError(err, string(text))
		case node.Content[0].Tag == "!!null":
		case root != nil:
			return nil, rejection(node.Line, `a second document starts here; remove the "---" and merge the two`)
		default:
			root = node.Content[0]
		}
	}
}

// withYAMLEscapes rewrites the strings of a JSON text, on the same lines. The
// YAML library reads all of JSON but "\/" and surrogate pairs, which many encoders write.
func withYAMLEscapes(text []byte) []byte {
	if !bytes.Contains(text, []byte(`\`)) || !json.Valid(bytes.TrimPrefix(text, []byte("\ufeff"))) {
		return text
	}
	return regexp.MustCompile(quotedString).ReplaceAllFunc(text, func(literal []byte) []byte {
		var value string
		_ = json.Unmarshal(literal, &value) // the text is valid
		return []byte(strconv.Quote(value))
	})
}

const quotedString = `"(?:\\.|[^"\\])*"`

// syntaxError adds the usual fix to the YAML library's message, which has only the cause.
func syntaxError(err error, text string) *Error {
	cause, line := strings.TrimPrefix(err.Error(), "yaml: "), 0
	if rest, ok := strings.CutPrefix(cause, "line "); ok {
		var number string
		number, cause, _ = strings.Cut(rest, ": ")
		line, _ = strconv.Atoi(number)
	}
	fix := "check the indentation, brackets and quotes here and just below"
	switch has := func(part string) bool { return strings.Contains(cause, part) }; {
	case strings.Contains(text, "```"):
		fix = "remove the ``` lines that came with the copied text"
	case strings.Contains(text, "\u00a0"):
		fix = "the text has no-break spaces, as copied from a web page; replace them with plain ones"
	case regexp.MustCompile(`(?m)^\s*/[/*]`).MatchString(text):
		fix = "start a comment with #, not // or /*"
	case has("cannot start any token"), has("tab character"):
		fix = "indent with spaces, not tabs, and put a value that starts with @, % or ` in quotes"
	case has("mapping values are not allowed"):
		fix = "check the indentation, and remove the space after a colon inside a value, as in header:X-Key"
	case has("UTF-"), has("Unicode"), has("control characters"):
		fix = "save the file as UTF-8 text"
	case has("anchor"), has("alphabetic or numeric"):
		fix = "put a value that starts with * or & in quotes"
	case has("end of stream"):
		fix = "close the quote, or finish the file"
	}
	return rejection(line, "not valid YAML or JSON: %.200s; %s", cause, fix)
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

// checkAliases bounds the work of decoding, in one pass that follows no alias.
func checkAliases(root *yaml.Node) error {
	sizes, aliased := map[*yaml.Node]int{}, 0
	var measure func(*yaml.Node) (int, error)
	measure = func(node *yaml.Node) (int, error) {
		if node.Kind == yaml.AliasNode {
			size, complete := sizes[node.Alias]
			if !complete {
				return 0, rejection(node.Line, "the alias %s is inside its own anchor; write the value out", quote(node.Value))
			}
			if aliased += size; aliased > MaxAliasedSize {
				return 0, rejection(node.Line, "aliases repeat more than the limit of %d MiB; use fewer, or smaller anchors", MaxAliasedSize>>20)
			}
			return size, nil
		}
		size := len(node.Value) + len(": ")
		for _, child := range node.Content {
			part, err := measure(child)
			if err != nil {
				return 0, err
			}
			size += part
		}
		if node.Anchor != "" {
			sizes[node] = size
		}
		return size, nil
	}
	_, err := measure(root)
	return err
}
