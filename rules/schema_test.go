package rules

import (
	"encoding/json"
	"flag"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"reflect"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "write schema.json from the types in file.go")

type object = map[string]any

// schemaWriter derives the schema from the types of a File and their comments, so that the two cannot drift apart.
type schemaWriter struct {
	comments    map[string]string // by Type.Field
	definitions object
}

func fieldComments(t *testing.T) map[string]string {
	t.Helper()
	source, err := parser.ParseFile(token.NewFileSet(), "file.go", nil, parser.ParseComments)
	if err != nil {
		t.Fatal(err)
	}
	comments, owner := map[string]string{}, ""
	for node := range ast.Preorder(source) {
		if spec, ok := node.(*ast.TypeSpec); ok {
			owner = spec.Name.Name
		} else if field, ok := node.(*ast.Field); ok && field.Tag != nil && field.Names != nil {
			comments[owner+"."+field.Names[0].Name] = strings.Join(strings.Fields(field.Doc.Text())[1:], " ")
		}
	}
	return comments
}

func (w *schemaWriter) of(t reflect.Type) object {
	const duration = `([0-9.]+ ?[a-zµ]+)+`
	const rate = `[0-9_]+ ?(/|per) ?([a-z]+|` + duration + `)`
	switch value := reflect.Zero(t).Interface().(type) {
	case choice:
		return object{"enum": value.choices()}
	case Duration:
		return object{"type": "string", "pattern": "^" + duration + "$"}
	case Rate:
		return object{"type": "string", "pattern": "^" + rate + "$"}
	case Percent:
		return object{"type": []string{"string", "number"}, "pattern": `^[0-9.e-]+ ?%$`, "minimum": 0, "maximum": 1}
	case Exception:
		return object{"type": []string{"string", "integer"}, "pattern": "^(unlimited|" + rate + "( burst [0-9]+)?)$", "minimum": 0}
	case Strings:
		return object{"type": []string{"string", "integer", "array"}, "items": object{"type": []string{"string", "integer"}}}
	case *int:
		return object{"type": "integer", "minimum": 0}
	case int, int64:
		return object{"type": "integer", "minimum": 1}
	case float64:
		return object{"type": "number", "exclusiveMinimum": 0}
	case bool:
		return object{"type": "boolean"}
	case string:
		return object{"type": "string"}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return w.of(t.Elem())
	case reflect.Slice:
		return object{"type": "array", "items": w.of(t.Elem())}
	case reflect.Map:
		return object{"type": "object", "additionalProperties": w.of(t.Elem())}
	default:
		w.definitions[t.Name()] = w.record(t)
		return object{"$ref": "#/$defs/" + t.Name()}
	}
}

func (w *schemaWriter) record(t reflect.Type) object {
	properties, required := object{}, []string{}
	for _, field := range reflect.VisibleFields(t) {
		if field.Anonymous {
			continue
		}
		owner := t.Name()
		if len(field.Index) > 1 {
			owner = t.Field(field.Index[0]).Name
		}
		property := w.of(field.Type)
		property["description"] = keyName(field) + " " + w.comments[owner+"."+field.Name]
		if properties[keyName(field)] = property; !strings.Contains(field.Tag.Get("yaml"), "omitempty") {
			required = append(required, keyName(field))
		}
	}
	return object{"type": "object", "properties": properties, "required": required, "additionalProperties": false}
}

func TestSchemaIsCurrent(t *testing.T) {
	w := schemaWriter{fieldComments(t), object{}}
	schema := w.record(reflect.TypeFor[File]())
	schema["$schema"], schema["title"], schema["$defs"] = "https://json-schema.org/draft/2020-12/schema", "Headroom rules", w.definitions
	text, err := json.MarshalIndent(schema, "", "  ")
	if err == nil && *update {
		err = os.WriteFile("schema.json", append(text, '\n'), 0o600)
	} else if string(text)+"\n" != strings.ReplaceAll(Schema, "\r\n", "\n") {
		t.Error("schema.json is out of date; run go generate ./rules")
	}
	if err != nil {
		t.Fatal(err)
	}
}
