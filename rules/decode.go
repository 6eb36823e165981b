package rules

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// decoder fills a File from YAML nodes. The library's own decoding stops short
// of what an operator needs: it names Go types, suggests nothing, and reads a
// key with no value, the mark of a half-written file, as a default.
type decoder struct {
	// lines holds the line of each field and list item, by its address, for the checks that follow.
	lines    map[place]int
	fields   map[reflect.Type]*fieldSet
	problems []Problem
}

// place is a pointer into a File.
type place any

type fieldSet struct {
	names  []string
	byName map[string][]int // by folded name
}

func (d *decoder) fail(node *yaml.Node, format string, args ...any) {
	if len(d.problems) < maxProblems {
		d.problems = append(d.problems, Problem{node.Line, fmt.Sprintf(format, args...)})
	}
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// decode reads the node that stands under key into target.
func (d *decoder) decode(key string, node *yaml.Node, target reflect.Value) {
	node = resolve(node)
	if len(d.problems) == maxProblems {
		return
	}
	if target.Kind() == reflect.Pointer {
		target.Set(reflect.New(target.Type().Elem()))
		target = target.Elem()
	}
	_, isText := target.Addr().Interface().(encoding.TextUnmarshaler)
	switch kind := target.Kind(); {
	case node.Tag == "!!null" && kind == reflect.Slice && target.Type() != reflect.TypeFor[Strings]():
		d.fail(node, "%s has no value; give it entries, or write %s: [] for none", key, key)
	case node.Tag == "!!null":
		d.fail(node, "%s has no value; give it one, or remove it", key)
	case kind == reflect.Slice:
		d.list(key, node, target)
	case kind == reflect.Map:
		d.table(key, node, target)
	case kind == reflect.Struct && !isText:
		d.record(key, node, target)
	case node.Kind != yaml.ScalarNode:
		d.fail(node, "%s takes one value, not a list or keys; put it in quotes if it is text", key)
	case !strings.HasPrefix(node.Tag, "!!"):
		d.fail(node, "%s starts with %s, which YAML reads as a tag; put the value in quotes", key, quote(node.Tag))
	default:
		if err := setScalar(strings.TrimSpace(node.Value), target); err != nil {
			d.fail(node, "%s: %v", key, err)
		}
	}
}

func (d *decoder) list(key string, node *yaml.Node, target reflect.Value) {
	items := node.Content
	if target.Type() == reflect.TypeFor[Strings]() && node.Kind != yaml.SequenceNode {
		items = []*yaml.Node{node}
	} else if node.Kind != yaml.SequenceNode {
		d.fail(node, `%s must be a list; start each entry with "- "`, key)
		return
	}
	target.Set(reflect.MakeSlice(target.Type(), len(items), len(items)))
	for i, item := range items {
		d.lines[target.Index(i).Addr().Interface()] = item.Line
		if item = resolve(item); target.Index(i).Kind() == reflect.String && item.Kind == yaml.MappingNode && len(item.Content) == 2 {
			name, value := item.Content[0].Value, item.Content[1].Value
			d.fail(item, "%s: YAML reads %s as a key and its value; remove the space after the colon, or add quotes", key, quote(name+": "+value))
			continue
		}
		d.decode("an entry of "+key, item, target.Index(i))
	}
}

func (d *decoder) table(key string, node *yaml.Node, target reflect.Value) {
	target.Set(reflect.MakeMap(target.Type()))
	d.pairs(key, node, strings.TrimSpace, map[string]bool{}, func(name string, at, value *yaml.Node) {
		element := reflect.New(target.Type().Elem()).Elem()
		d.decode(key+" "+quote(name), value, element)
		d.lines[mapEntry{target.Addr().Interface(), name}] = at.Line
		target.SetMapIndex(reflect.ValueOf(name), element)
	})
}

// mapEntry is the place of one entry of a map, which has no address.
type mapEntry struct {
	table place
	name  string
}

func (d *decoder) record(key string, node *yaml.Node, target reflect.Value) {
	fields := d.fieldsOf(target.Type())
	d.pairs(key, node, fold, map[string]bool{}, func(name string, at, value *yaml.Node) {
		index, known := fields.byName[name]
		if !known {
			d.fail(at, "unknown key %s; %s", quote(at.Value), suggest(at.Value, fields.names))
			return
		}
		field := target.FieldByIndex(index)
		d.lines[field.Addr().Interface()] = at.Line
		before := len(d.problems)
		// Zero stands for the default in a File, which is not what "burst: 0" asks for.
		if d.decode(at.Value, value, field); len(d.problems) == before && field.IsZero() && (field.CanInt() || field.CanFloat()) {
			d.fail(at, "%s is 0; set it above 0, or leave it out for the default", at.Value)
		}
	})
}

// pairs visits each key of a mapping once: its own, and then those that it merges with "<<".
func (d *decoder) pairs(key string, node *yaml.Node, normal func(string) string, seen map[string]bool, visit func(name string, at, value *yaml.Node)) {
	if node.Kind != yaml.MappingNode {
		d.fail(node, `%s must be keys and values; write each as "key: value", with a space after the colon`, key)
		return
	}
	var merged []*yaml.Node
	own := make(map[string]int)
	for pair := range slices.Chunk(node.Content, 2) {
		at, value := resolve(pair[0]), resolve(pair[1])
		name := normal(at.Value)
		switch first, repeated := own[name]; {
		case at.Kind != yaml.ScalarNode:
			d.fail(at, "a key in %s is not plain text; put it in quotes", key)
		case at.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case at.Tag == "!!merge":
			merged = append(merged, value)
		case repeated:
			d.fail(at, `%s is already set on line %d; remove one, or start a new entry with "- "`, quote(at.Value), first)
		case !seen[name]:
			seen[name] = true
			visit(name, at, value)
		}
		own[name] = at.Line
	}
	for _, other := range merged {
		d.pairs("<<", resolve(other), normal, seen, visit)
	}
}

func (d *decoder) fieldsOf(record reflect.Type) *fieldSet {
	if fields := d.fields[record]; fields != nil {
		return fields
	}
	fields := &fieldSet{byName: map[string][]int{}}
	for _, field := range reflect.VisibleFields(record) {
		if name := keyName(field); name != "" {
			fields.names = append(fields.names, name)
			fields.byName[fold(name)] = field.Index
		}
	}
	d.fields[record] = fields
	return fields
}

func setScalar(text string, target reflect.Value) error {
	switch value := target.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		return value.UnmarshalText([]byte(text))
	case choice:
		known := value.choices()
		i := slices.IndexFunc(known, func(word string) bool { return fold(word) == fold(text) })
		if i < 0 {
			return fmt.Errorf("%s is unknown; %s", quote(text), suggest(text, known))
		}
		target.SetString(known[i])
	case *string:
		*value = text
	case *bool:
		word := strings.ToLower(text)
		if *value = word == "true" || word == "yes" || word == "on"; !*value && word != "false" && word != "no" && word != "off" {
			return fmt.Errorf("%s is neither true nor false; write one of those", quote(text))
		}
	case *float64:
		var ok bool
		if *value, ok = parseNumber(text); !ok {
			return fmt.Errorf("%s is not a number of 0 or more; write one such as 3 or 1.5", quote(text))
		}
	default:
		whole, err := strconv.ParseUint(strings.TrimSuffix(strings.ReplaceAll(text, "_", ""), ".0"), 10, 31)
		if err != nil {
			return fmt.Errorf("%s is not a whole number from 0 to 2147483647; write digits only", quote(text))
		}
		target.SetInt(int64(whole))
	}
	return nil
}

func keyName(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
	return name
}
