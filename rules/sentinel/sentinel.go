// Package sentinel turns the JSON rule files of Sentinel, for Java (1.8) and for
// Go, into one rules file that decides the same way. Whatever it leaves out or
// changes is a Finding. docs/migrating.md says what each rule becomes.
package sentinel

import (
	"cmp"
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

// Finding is something that the person who imports must know about one rule.
type Finding struct {
	File string
	Line int
	// Differs says that the rule was left out or may decide differently.
	// Otherwise the finding is a note, such as a step that is left to do.
	Differs bool
	Message string
}

func (f Finding) String() string {
	if f.Differs {
		return fmt.Sprintf("%s:%d: %s", f.File, f.Line, f.Message)
	}
	return fmt.Sprintf("%s:%d: note: %s", f.File, f.Line, f.Message)
}

// Import returns the text of a rules file, which rules.Parse accepts. It fails
// only if an input cannot be read as rules at all, or is over rules.MaxSize or
// rules.MaxRules; a single rule that is wrong is a finding.
func Import(options Options, inputs ...Input) (text []byte, findings []Finding, err error) {
	if err := options.validate(); err != nil {
		return nil, nil, err
	}
	im := &importer{Options: options, file: options.newFile(), names: map[string]int{}, noted: map[string]bool{}}
	for _, input := range inputs {
		if err := im.add(input); err != nil {
			return nil, nil, fmt.Errorf("%s: %w", input.Name, err)
		}
	}
	if text, err = printed(im.file); err != nil {
		return nil, nil, fmt.Errorf("the rules do not fit in one file: %w", err)
	}
	return text, im.findings, nil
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

type importer struct {
	Options
	file     *rules.File
	findings []Finding
	count    int
	// names counts the uses of each name, and noted holds the notes already given.
	names map[string]int
	noted map[string]bool
}

func (im *importer) add(input Input) error {
	records, err := readRecords(input.Text, rules.MaxRules-im.count)
	if err != nil {
		return err
	}
	im.count += len(records)
	k := kindNamed(im.Kind)
	if k == nil {
		k = detect(records...)
	}
	if k == nil && len(records) > 0 {
		return errors.New("these are not Sentinel rules: none has a key such as count, threshold, limitApp or triggerCount")
	}
	for _, record := range records {
		r := &rule{record: record, options: &im.Options, out: im.newFile()}
		if own := detect(record); im.Kind == "" && own != nil && own.name != k.name {
			r.differ("it was read as %s, like the rest of its file, though alone it looks like %s; keep one kind in a file, or name the kind", k.name, own.name)
		}
		im.convert(r, k)
		im.report(input.Name, r)
	}
	return nil
}

func (im *importer) convert(r *rule, k *kind) {
	k.convert(r)
	r.checkAllRead(k)
	for i := range r.out.Lists {
		r.out.Lists[i].Name = im.unique(r.out.Lists[i].Name)
	}
	for i := range r.out.Limits {
		r.out.Limits[i].Name = im.unique(r.out.Limits[i].Name)
	}
	for i := range r.out.Breakers {
		r.out.Breakers[i].Name = im.unique(r.out.Breakers[i].Name)
	}
	if r.err == nil {
		_, r.err = printed(r.out)
	}
	if r.err != nil {
		return
	}
	file, system := im.file, &im.file.System
	file.Lists = append(file.Lists, r.out.Lists...)
	file.Limits = append(file.Limits, r.out.Limits...)
	file.Breakers = append(file.Breakers, r.out.Breakers...)
	system.CPU = tighter(system.CPU, r.out.System.CPU)
	system.Load = tighter(system.Load, r.out.System.Load)
	system.Latency = tighter(system.Latency, r.out.System.Latency)
	system.InFlight = tighter(system.InFlight, r.out.System.InFlight)
}

func (im *importer) unique(name string) string {
	for candidate := name; ; candidate = fmt.Sprintf("%s-%d", name, im.names[name]) {
		if im.names[candidate] == 0 {
			im.names[candidate] = 1
			return candidate
		}
		im.names[name]++
	}
}

func (im *importer) report(file string, r *rule) {
	subject := "the rule"
	if r.resource != "" {
		subject = fmt.Sprintf("the rule on %.80q", r.resource)
	}
	add := func(differs bool, message string) {
		im.findings = append(im.findings, Finding{file, r.line, differs, message})
	}
	if r.err != nil {
		add(true, fmt.Sprintf("%s is left out: %v", subject, r.err))
		return
	}
	for _, difference := range r.differences {
		add(true, subject+" may decide differently: "+difference)
	}
	for _, note := range r.notes {
		if !im.noted[note] {
			im.noted[note] = true
			add(false, note)
		}
	}
}

// tighter returns the lower of two ceilings, where 0 is none.
func tighter[T cmp.Ordered](a, b T) T {
	return min(cmp.Or(a, b), cmp.Or(b, a))
}
