package rules

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

func readYAML(text []byte) (*yaml.Node, error) {
	if len(text) > MaxSize {
		return nil, rejection(0, "the text is over the limit of %d MiB; use ranges, wildcards and keys in place of long lists", MaxSize>>20)
	}
	text = withYAMLEscapes(text)
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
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
	if strings.HasPrefix(cause, "did not find expected") {
		line = cmp.Or(firstLineThatCauses(err, text), line)
	}
	fix := "check the indentation, commas, brackets and quotes here"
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

// firstLineThatCauses returns the length in lines of the shortest start of text
// that fails with err, or 0. The library names the line on which the enclosing
// list begins, which may be a thousand rules above the mistake.
func firstLineThatCauses(err error, text string) int {
	ends := []int{0}
	for line := range strings.Lines(text) {
		ends = append(ends, ends[len(ends)-1]+len(line))
	}
	return sort.Search(len(ends), func(lines int) bool {
		again := yaml.Unmarshal([]byte(text[:ends[lines]]), new(yaml.Node))
		return again != nil && again.Error() == err.Error()
	}) % len(ends)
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
			if aliased += size; aliased > maxAliasedSize {
				return 0, rejection(node.Line, "aliases repeat more than the limit of %d MiB; use fewer, or smaller anchors", maxAliasedSize>>20)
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
