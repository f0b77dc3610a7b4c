package config

import _ "embed"

// Starter is a commented topology file to begin with. It names [SchemaFile], beside it, for editors.
//
//go:embed starter.yaml
var Starter string

// SchemaFile is the usual name of the file that holds [shape.JSONSchema].
const SchemaFile = "failoverd.schema.json"
