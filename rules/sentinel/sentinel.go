// Package sentinel turns the JSON rule files of Sentinel, for Java (1.8) and for
// Go, into one rules file that decides the same way. Whatever it leaves out or
// changes is a Finding. docs/migrating.md says what each rule becomes.
package sentinel

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/headroom/headroom/rules"
)

// Input is one of Sentinel's files: a JSON array of rules of one kind.
type Input struct {
	// Name appears in findings and errors.
	Name string
	Text io.Reader
}

// Options supply what Sentinel keeps in code. The zero value is valid.
type Options struct {
	// Caller is the key that stands for Sentinel's origin, such as "header:X-Caller". Default: the tenant.
	Caller string
	// Params gives the key, such as "query:sku", for the argument at each position
	// that a hot-parameter rule names. Default: "func:arg0" and so on, for rules.WithKey.
	Params map[int]string
	// Kind is one of Kinds, for every input. Default: told from each input's keys.
	Kind string
}

// Import returns the text of a rules file, which rules.Parse accepts. It fails
// only if an input cannot be read as rules at all, or is over rules.MaxSize or
// rules.MaxRules; a single rule that is wrong is a finding.
func Import(options Options, inputs ...Input) (text []byte, findings []Finding, err error) {
	if err := options.validate(); err != nil {
		return nil, nil, err
	}
	im := &importer{Options: options, names: map[string]int{}}
	for _, input := range inputs {
		if err := im.add(input); err != nil {
			return nil, nil, fmt.Errorf("%s: %w", input.Name, err)
		}
	}
	// Checking each rule alone would double the time, so it waits until the whole has failed.
	if text, err = printed(im.merged()); err != nil {
		for _, r := range im.rules {
			r.checkValid()
		}
		text, err = printed(im.merged())
	}
	if err != nil {
		return nil, nil, fmt.Errorf("the rules do not fit in one file: %w", err)
	}
	return text, findingsOf(im.rules), nil
}

func (o *Options) newFile() *rules.File {
	return &rules.File{Version: rules.FormatVersion, Caller: o.Caller}
}

func (o *Options) validate() error {
	if o.Kind != "" && !slices.Contains(Kinds(), o.Kind) {
		return fmt.Errorf("the kind %q is unknown; use one of %v", o.Kind, Kinds())
	}
	if _, err := printed(o.newFile()); err != nil {
		return fmt.Errorf("the caller's key: %w", err)
	}
	return nil
}

// printed returns a file's text, or the first reason why it would not load.
func printed(file *rules.File) ([]byte, error) {
	text, err := file.YAML()
	if err == nil {
		_, err = rules.Parse(text)
	}
	if rejection, ok := errors.AsType[*rules.Error](err); ok {
		// Its line is in a text that nobody has seen.
		err = errors.New(rejection.Problems[0].Message)
	}
	return text, err
}
