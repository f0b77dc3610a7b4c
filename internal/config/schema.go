package config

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

// Schema returns a JSON Schema of the topology file. It knows the form of each
// key, but not the rules that join one key to another, which only [Parse] checks.
func Schema() ([]byte, error) {
	shared := definitions{}
	root := fileShape.inline(shared)
	root.Dialect, root.Title = "http://json-schema.org/draft-07/schema#", "failoverd topology"
	root.PatternProperties, root.Definitions = definitions{"^x-": {Description: "Ignored. A place for YAML anchors."}}, shared
	text, err := json.MarshalIndent(root, "", " ")
	return append(text, '\n'), err
}

func (s section) schema(shared definitions) *jsonSchema {
	if s.title == "" {
		return s.inline(shared)
	}
	shared[s.anchor()] = s.inline(shared)
	// In draft 7, a reference hides whatever stands beside it.
	return &jsonSchema{AllOf: []*jsonSchema{{Ref: "#/definitions/" + s.anchor()}}}
}

// anchor names a section in the schema and in the manual.
func (s section) anchor() string { return strings.ReplaceAll(strings.ToLower(s.title), " ", "-") }

func (s section) inline(shared definitions) *jsonSchema {
	out := &jsonSchema{Type: []string{"object"}, Properties: definitions{}, Others: forbidden}
	for _, key := range s.keys {
		out.Properties[key.name] = key.schema(shared)
		if key.absent.required && len(key.only) == 0 {
			out.Required = append(out.Required, key.name)
		}
	}
	for _, name := range s.either {
		out.OneOf = append(out.OneOf, &jsonSchema{Required: []string{name}})
	}
	if by, varies := s.key(s.by); varies {
		for _, variant := range by.value.(choiceForm) {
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
func (s section) variant(by key, value string) *jsonSchema {
	when := &jsonSchema{Properties: definitions{by.name: {Enum: []string{value}}}}
	if by.absent.literal != value {
		when.Required = []string{by.name}
	}
	then := &jsonSchema{PropertyNames: new(jsonSchema)}
	for _, key := range s.keys {
		if key.appliesTo(value) {
			then.PropertyNames.Enum = append(then.PropertyNames.Enum, key.name)
			if key.absent.required && len(key.only) > 0 {
				then.Required = append(then.Required, key.name)
			}
		}
	}
	return &jsonSchema{If: when, Then: then}
}

var markdownLink = newPattern(`\[([^]]+)\]\([^)]+\)`)

func (k key) schema(shared definitions) *jsonSchema {
	out := k.value.schema(shared)
	out.Description = markdownLink().ReplaceAllString(k.meaning(), "$1")
	if text, ok := k.value.(fmt.Stringer); ok && strings.Contains(text.String(), " to ") {
		out.Description += " " + text.String() + "."
	}
	if k.absent.words != "" {
		out.Description += " Default: " + k.absent.words + "."
	}
	if literal := k.absent.literal; json.Valid([]byte(literal)) {
		out.Default = json.RawMessage(literal)
	} else if literal != "" {
		out.Default = json.RawMessage(`"` + literal + `"`)
	}
	return out
}

func (k key) meaning() string {
	if len(k.only) == 0 {
		return k.doc
	}
	return "For `" + strings.Join(k.only, "`, `") + "`. " + k.doc
}

func (f textForm) schema(definitions) *jsonSchema {
	// The parser reads a scalar as it was typed, where an editor sees a number or a boolean.
	if f.pattern == nil {
		return &jsonSchema{Type: []string{"string", "number", "boolean"}}
	}
	out := &jsonSchema{Type: []string{"string"}, Pattern: f.pattern().String()}
	if f.pattern().MatchString("123") {
		out.Type = append(out.Type, "number")
	}
	return out
}

func (f choiceForm) schema(definitions) *jsonSchema { return &jsonSchema{Enum: f} }
func (flagForm) schema(definitions) *jsonSchema     { return &jsonSchema{Type: []string{"boolean"}} }
func (numberForm) schema(definitions) *jsonSchema   { return &jsonSchema{Type: []string{"number"}} }

func (f countForm) schema(definitions) *jsonSchema {
	return &jsonSchema{Type: []string{"integer"}, Minimum: new(0), Maximum: &f.most}
}

func (f listForm) schema(shared definitions) *jsonSchema {
	return &jsonSchema{Type: []string{"array", "null"}, Items: f.item.schema(shared)}
}

func (f mapForm) schema(shared definitions) *jsonSchema {
	out := &jsonSchema{Type: []string{"object", "null"}, Others: f.value.schema(shared)}
	if f.key.pattern != nil {
		out.PropertyNames = &jsonSchema{Pattern: f.key.pattern().String()}
	}
	return out
}

func (f eitherForm) schema(shared definitions) *jsonSchema {
	out := new(jsonSchema)
	for _, option := range f {
		out.AnyOf = append(out.AnyOf, option.schema(shared))
	}
	return out
}
