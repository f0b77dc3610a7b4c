package apitest

import (
	"encoding"
	"encoding/json"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
)

// schema is as much of JSON Schema as encoding/json needs.
type schema struct {
	Ref         string             `yaml:"$ref,omitempty"`
	Description string             `yaml:"description,omitempty"`
	Type        types              `yaml:"type,omitempty"`
	Format      string             `yaml:"format,omitempty"`
	Encoding    string             `yaml:"contentEncoding,omitempty"`
	Minimum     *int               `yaml:"minimum,omitempty"`
	Examples    []string           `yaml:"examples,omitempty,flow"`
	OneOf       []*schema          `yaml:"oneOf,omitempty"`
	Items       *schema            `yaml:"items,omitempty"`
	Values      *schema            `yaml:"additionalProperties,omitempty"`
	Required    []string           `yaml:"required,omitempty,flow"`
	Properties  map[string]*schema `yaml:"properties,omitempty"`
}

type types []string

func (t types) MarshalYAML() ([]byte, error) {
	if len(t) == 1 {
		return []byte(t[0]), nil
	}
	return []byte("[" + t[0] + `, "null"]`), nil
}

func of(kind string) *schema { return &schema{Type: types{kind}} }

// schemas turns Go's types into named schemas.
type schemas struct {
	source
	named map[string]*schema
	types map[string]reflect.Type
	// inRequest is set while requests are described. A caller may leave any of their keys out.
	inRequest bool
}

// describe allows null for what Go may have as nil, unless the key is then left out.
func (s *schemas) describe(t reflect.Type, omitted bool) *schema {
	described := s.describeValue(t)
	switch kind := t.Kind(); {
	case omitted, kind != reflect.Pointer && kind != reflect.Slice && kind != reflect.Map:
	case described.Ref != "":
		described = &schema{OneOf: []*schema{described, of(`"null"`)}}
	default:
		described.Type = append(described.Type, "null")
	}
	return described
}

func (s *schemas) describeValue(t reflect.Type) *schema {
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.Pointer:
		return s.describeValue(t.Elem())
	case t == reflect.TypeFor[time.Time]():
		return &schema{Type: types{"string"}, Format: "date-time"}
	case t == reflect.TypeFor[model.Duration](), zero.CanFloat():
		return of("number")
	case t == reflect.TypeFor[json.RawMessage]():
		return of("object")
	case t == reflect.TypeFor[[]byte]():
		return &schema{Type: types{"string"}, Encoding: "base64"}
	case t.Implements(reflect.TypeFor[json.Marshaler]()):
	case t.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return of("string")
	case t.Kind() == reflect.String:
		// Not an enum, since a later release may have more.
		return &schema{Type: types{"string"}, Examples: s.constants[s.key(t)]}
	case t.Kind() == reflect.Bool:
		return of("boolean")
	case zero.CanInt():
		return of("integer")
	case zero.CanUint():
		return &schema{Type: types{"integer"}, Minimum: new(0)}
	case t.Kind() == reflect.Slice:
		return &schema{Type: types{"array"}, Items: s.describeValue(t.Elem())}
	case t.Kind() == reflect.Map:
		return &schema{Type: types{"object"}, Values: s.describe(t.Elem(), false)}
	case t.Kind() == reflect.Struct && t.Name() != "":
		return s.refer(t)
	}
	s.t.Fatalf("package apitest does not know the JSON of %s", t)
	return nil
}

// publishedNames are those of the types that the API knows by another. Programs are generated from them.
var publishedNames = map[string]string{
	"Backup": "ConfigBackup", "BackupSpec": "ConfigBackupSpec", "Check": "ConfigCheck", "Hypothesis": "ConfigHypothesis",
	"ObjectLock": "ConfigObjectLock", "Objectives": "ConfigObjectives", "Repository": "ConfigRepository",
	"Schedule": "ConfigSchedule", "Verify": "ConfigVerify", "Risk": "ConfigRisk", "S3": "ConfigS3",
	"OwnershipPlan": "CustodyPlan", "OwnershipRequest": "CustodyRequest",
}

func (s *schemas) refer(t reflect.Type) *schema {
	name := t.Name()
	if published, ok := publishedNames[name]; ok && slices.Contains([]string{"api", "model", "summary"}, path.Base(t.PkgPath())) {
		name = published
	} else if from := path.Base(t.PkgPath()); from != "api" && from != "model" && from != "summary" {
		name = strings.ToUpper(from[:1]) + from[1:] + name
	}
	if known := s.types[name]; known == nil {
		description := s.comments[s.key(t)]
		if published, ok := publishedNames[t.Name()]; ok && published == name {
			description = strings.Replace(description, t.Name(), name, 1)
		}
		object := &schema{Type: types{"object"}, Description: description, Properties: map[string]*schema{}}
		s.types[name], s.named[name] = t, object
		s.addFields(object, t, !s.inRequest)
	} else if known != t {
		s.t.Fatalf("%s and %s would both be %s", known, t, name)
	}
	return &schema{Ref: "#/components/schemas/" + name}
}

var goName = regexp.MustCompile(`\b[A-Z]\w*`)

func (s *schemas) addFields(object *schema, t reflect.Type, required bool) {
	keys := map[string]string{}
	for field := range t.Fields() {
		keys[field.Name], _, _ = strings.Cut(field.Tag.Get("json"), ",")
	}
	for field := range t.Fields() {
		key, omitted := keys[field.Name], strings.Contains(field.Tag.Get("json"), ",omit")
		switch {
		case field.Anonymous && key == "" && field.Type.Kind() == reflect.Struct:
			s.addFields(object, field.Type, required)
			continue
		case !field.IsExported() || key == "-":
			continue
		case key == "":
			s.t.Fatalf("%s.%s has no JSON key", t, field.Name)
		}
		property := s.describe(field.Type, omitted && !s.inRequest)
		property.Description = goName.ReplaceAllStringFunc(s.comments[s.key(t)+"."+field.Name], func(word string) string {
			if keys[word] != "" {
				return "`" + keys[word] + "`"
			}
			return word
		})
		if object.Properties[key] = property; required && !omitted && !slices.Contains(object.Required, key) {
			object.Required = append(object.Required, key)
		}
	}
}
