package shape

import (
	"encoding/json"
	"fmt"
	"strings"
)

// jsonSchema is the part of JSON Schema, draft 7, that the file needs. Editors know that draft best.
type jsonSchema struct {
	Dialect     string          `json:"$schema,omitempty"`
	Title       string          `json:"title,omitempty"`
	Description string          `json:"description,omitempty"`
	Ref         string          `json:"$ref,omitempty"`
	Type        []string        `json:"type,omitempty"`
	Default     json.RawMessage `json:"default,omitempty"`

	Enum    []string `json:"enum,omitempty"`
	Pattern string   `json:"pattern,omitempty"`
	Minimum *int     `json:"minimum,omitempty"`
	Maximum *int     `json:"maximum,omitempty"`

	Items             *jsonSchema `json:"items,omitempty"`
	Required          []string    `json:"required,omitempty"`
	Properties        definitions `json:"properties,omitempty"`
	PatternProperties definitions `json:"patternProperties,omitempty"`
	PropertyNames     *jsonSchema `json:"propertyNames,omitempty"`
	Others            *jsonSchema `json:"additionalProperties,omitempty"`

	AllOf []*jsonSchema `json:"allOf,omitempty"`
	AnyOf []*jsonSchema `json:"anyOf,omitempty"`
	OneOf []*jsonSchema `json:"oneOf,omitempty"`
	If    *jsonSchema   `json:"if,omitempty"`
	Then  *jsonSchema   `json:"then,omitempty"`

	Definitions definitions `json:"definitions,omitempty"`
}

type definitions map[string]*jsonSchema

// forbidden is the schema that nothing matches.
var forbidden = new(jsonSchema)

func (s *jsonSchema) MarshalJSON() ([]byte, error) {
	if s == forbidden {
		return []byte("false"), nil
	}
	return json.Marshal(*s)
}

// JSONSchema returns a JSON Schema of the topology file. It knows the form of each
// key, but not the rules that join one key to another, which only the decoder checks.
func JSONSchema() ([]byte, error) {
	shared := definitions{}
	root := File.inline(shared)
	root.Dialect, root.Title = "http://json-schema.org/draft-07/schema#", "failoverd topology"
	root.PatternProperties, root.Definitions = definitions{"^x-": {Description: "Ignored. A place for YAML anchors."}}, shared
	text, err := json.MarshalIndent(root, "", " ")
	return append(text, '\n'), err
}

func (s Section) schema(shared definitions) *jsonSchema {
	if s.Title == "" {
		return s.inline(shared)
	}
	shared[s.Anchor()] = s.inline(shared)
	// In draft 7, a reference hides whatever stands beside it.
	return &jsonSchema{AllOf: []*jsonSchema{{Ref: "#/definitions/" + s.Anchor()}}}
}

// Anchor names a section in the schema and in the manual.
func (s Section) Anchor() string { return strings.ReplaceAll(strings.ToLower(s.Title), " ", "-") }

func (s Section) inline(shared definitions) *jsonSchema {
	out := &jsonSchema{Type: []string{"object"}, Properties: definitions{}, Others: forbidden}
	for _, key := range s.Keys {
		out.Properties[key.Name] = key.schema(shared)
		if key.Absent.Required && len(key.Only) == 0 {
			out.Required = append(out.Required, key.Name)
		}
	}
	for _, name := range s.Either {
		out.OneOf = append(out.OneOf, &jsonSchema{Required: []string{name}})
	}
	if by, varies := s.Find(s.By); varies {
		for _, variant := range by.Form.(Choice) {
			out.AllOf = append(out.AllOf, s.variant(by, variant))
		}
	}
	// A key with nothing after it counts as an empty mapping.
	if len(out.Required)+len(out.OneOf) == 0 {
		out.Type = append(out.Type, "null")
	}
	return out
}

// variant says which keys are needed and allowed when by has a value.
func (s Section) variant(by Key, value string) *jsonSchema {
	when := &jsonSchema{Properties: definitions{by.Name: {Enum: []string{value}}}}
	if by.Absent.Literal != value {
		when.Required = []string{by.Name}
	}
	then := &jsonSchema{PropertyNames: new(jsonSchema)}
	for _, key := range s.Keys {
		if key.AppliesTo(value) {
			then.PropertyNames.Enum = append(then.PropertyNames.Enum, key.Name)
			if key.Absent.Required && len(key.Only) > 0 {
				then.Required = append(then.Required, key.Name)
			}
		}
	}
	return &jsonSchema{If: when, Then: then}
}

var markdownLink = NewPattern(`\[([^]]+)\]\([^)]+\)`)

func (k Key) schema(shared definitions) *jsonSchema {
	out := k.Form.schema(shared)
	out.Description = markdownLink().ReplaceAllString(k.Meaning(), "$1")
	if text, ok := k.Form.(fmt.Stringer); ok && strings.Contains(text.String(), " to ") {
		out.Description += " " + text.String() + "."
	}
	if k.Absent.Words != "" {
		out.Description += " Default: " + k.Absent.Words + "."
	}
	if literal := k.Absent.Literal; json.Valid([]byte(literal)) {
		out.Default = json.RawMessage(literal)
	} else if literal != "" {
		out.Default = json.RawMessage(`"` + literal + `"`)
	}
	return out
}

// Meaning is the key's description in Markdown.
func (k Key) Meaning() string {
	if len(k.Only) == 0 {
		return k.doc
	}
	return "For `" + strings.Join(k.Only, "`, `") + "`. " + k.doc
}

func (f Text) schema(definitions) *jsonSchema {
	// The parser reads a scalar as it was typed, where an editor sees a number or a boolean.
	if f.Pattern == nil {
		return &jsonSchema{Type: []string{"string", "number", "boolean"}}
	}
	out := &jsonSchema{Type: []string{"string"}, Pattern: f.Pattern().String()}
	if f.Pattern().MatchString("123") {
		out.Type = append(out.Type, "number")
	}
	return out
}

func (f Choice) schema(definitions) *jsonSchema { return &jsonSchema{Enum: f} }
func (Flag) schema(definitions) *jsonSchema     { return &jsonSchema{Type: []string{"boolean"}} }
func (Number) schema(definitions) *jsonSchema   { return &jsonSchema{Type: []string{"number"}} }

func (f Count) schema(definitions) *jsonSchema {
	return &jsonSchema{Type: []string{"integer"}, Minimum: new(0), Maximum: &f.Most}
}

func (f List) schema(shared definitions) *jsonSchema {
	return &jsonSchema{Type: []string{"array", "null"}, Items: f.Item.schema(shared)}
}

func (f Map) schema(shared definitions) *jsonSchema {
	out := &jsonSchema{Type: []string{"object", "null"}, Others: f.Value.schema(shared)}
	if f.Key.Pattern != nil {
		out.PropertyNames = &jsonSchema{Pattern: f.Key.Pattern().String()}
	}
	return out
}

func (f Either) schema(shared definitions) *jsonSchema {
	out := new(jsonSchema)
	for _, option := range f {
		out.AnyOf = append(out.AnyOf, option.schema(shared))
	}
	return out
}
