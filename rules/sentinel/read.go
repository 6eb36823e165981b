package sentinel

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/headroom/headroom/rules"
)

// readRecords reads a JSON array of at most so many rules, or one rule alone.
func readRecords(input io.Reader, most int) ([]*record, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(input, unicode.BOMOverride(transform.Nop)), rules.MaxSize+1))
	switch {
	case err != nil:
		return nil, err
	case len(text) > rules.MaxSize:
		return nil, fmt.Errorf("it is over the limit of %d MiB; split it, and import the parts", rules.MaxSize>>20)
	case !utf8.Valid(text):
		return nil, errors.New("it is not in UTF-8; save it in that encoding")
	case len(bytes.TrimSpace(text)) == 0:
		return nil, errors.New("it is empty; a file with no rules holds []")
	}
	var whole json.RawMessage
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, &whole)); ok {
		return nil, fmt.Errorf("line %d: %w; write plain JSON, with double quotes, no comments and no comma before ] or }",
			1+bytes.Count(text[:max(syntax.Offset-1, 0)], []byte("\n")), syntax)
	}

	// The text is valid JSON, so the decoder cannot fail.
	decoder := json.NewDecoder(bytes.NewReader(text))
	if whole[0] == '[' {
		_, _ = decoder.Token()
	}
	var records []*record
	for line, counted := 1, 0; decoder.More(); {
		var object json.RawMessage
		_ = decoder.Decode(&object)
		start := int(decoder.InputOffset()) - len(object)
		line, counted = line+bytes.Count(text[counted:start], []byte("\n")), start
		if len(records) == most {
			return nil, fmt.Errorf("line %d: there are more rules than the limit of %d in all; import each service's rules apart", line, rules.MaxRules)
		}
		r, err := newRecord(object)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
		r.line, records = line, append(records, r)
	}
	return records, nil
}
