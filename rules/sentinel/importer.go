package sentinel

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/headroom/headroom/rules"
)

// importer gathers the rules of all inputs.
type importer struct {
	Options
	rules []*rule
	// names counts the uses of each name.
	names map[string]int
}

func (im *importer) add(input Input) error {
	records, err := readRecords(input.Text, rules.MaxRules-len(im.rules))
	if err != nil {
		return err
	}
	k := kindNamed(im.Kind)
	if k == nil {
		k = detect(records...)
	}
	if k == nil && len(records) > 0 {
		return errors.New("these are not Sentinel rules: none has a key such as count, threshold, limitApp or triggerCount")
	}
	for _, record := range records {
		r := &rule{record: record, file: input.Name, options: &im.Options, out: im.newFile()}
		if own := detect(record); im.Kind == "" && own != nil && own.name != k.name {
			r.differ("it was read as %s, like the rest of its file, though alone it looks like %s; keep one kind in a file, or name the kind", k.name, own.name)
		}
		im.convert(r, k)
		im.rules = append(im.rules, r)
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
	if r.out.System != (rules.System{}) {
		r.checkValid() // in the whole, a tighter ceiling would hide a wrong one
	}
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

// merged returns one file of the rules that have not failed.
func (im *importer) merged() *rules.File {
	file := im.newFile()
	system := &file.System
	for _, r := range im.rules {
		if r.err != nil {
			continue
		}
		file.Lists = append(file.Lists, r.out.Lists...)
		file.Limits = append(file.Limits, r.out.Limits...)
		file.Breakers = append(file.Breakers, r.out.Breakers...)
		system.CPU = tighter(system.CPU, r.out.System.CPU)
		system.Load = tighter(system.Load, r.out.System.Load)
		system.Latency = tighter(system.Latency, r.out.System.Latency)
		system.InFlight = tighter(system.InFlight, r.out.System.InFlight)
	}
	return file
}

// tighter returns the lower of two ceilings, where 0 is none.
func tighter[T cmp.Ordered](a, b T) T {
	return min(cmp.Or(a, b), cmp.Or(b, a))
}
