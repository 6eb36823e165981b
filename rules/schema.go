package rules

import _ "embed"

//go:generate go test -run TestSchemaIsCurrent -update

// Schema is the JSON Schema of a rules file, for editors. It describes the
// usual spelling of each key and value; Parse takes more, and checks more.
//
//go:embed schema.json
var Schema string
