package apitest

import (
	"fmt"
	"net/http"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/model"
)

// Words are what a route's types do not say of it.
type Words struct {
	// ID names the method of a generated client, so it never changes.
	ID, Summary string
	Query       []Parameter
}

// Parameter is one of a query. None is required.
type Parameter struct {
	Name        string
	Type        reflect.Type
	Description string
}

const preamble = `# Made by make generate, from the routes and their Go types.
openapi: 3.1.0
info:
  title: failoverd
  version: "1"
  description: |
    The routes that people and their programs call on any server. docs/api.md has the limits and the event stream.
    A later release may add keys to a reply, and values to those that a string's examples list.
    A key that a request's schema lacks is refused.
servers:
  - url: https://{address}
    variables:
      address: {default: "127.0.0.1:7400", description: The address of any server.}
`

type (
	content  map[string]struct{ Schema *schema }
	response struct {
		Ref         string  `yaml:"$ref,omitempty"`
		Description string  `yaml:"description,omitempty"`
		Content     content `yaml:"content,omitempty"`
	}
	parameter struct {
		Name, In    string
		Required    bool    `yaml:"required,omitempty"`
		Description string  `yaml:"description,omitempty"`
		Schema      *schema `yaml:"schema,flow"`
	}
	operation struct {
		ID          string `yaml:"operationId"`
		Summary     string
		Description string
		Security    []map[string][]model.Role `yaml:"security,flow"`
		Parameters  []parameter               `yaml:"parameters,omitempty"`
		Body        *response                 `yaml:"requestBody,omitempty"`
		Responses   map[string]response
	}
)

// failures are the errors of the routes that speak JSON. Some come only from one that changes something.
var failures = []struct {
	code    model.Code
	changes bool
	meaning string
}{
	{model.CodeInvalid, false, "The path, query or body is wrong."},
	{model.CodeForbidden, false, "The role may not do this, or the credentials are revoked or have expired."},
	{model.CodeNotFound, false, "There is no such service, run, job, drill, region, channel or person."},
	{model.CodeConflict, false, "It cannot be done in the present state, or the state is no longer the one that the request names."},
	{model.CodeTooLarge, true, "The body, or a text in it, is past its limit."},
	{model.CodeRefused, true, "A safety rule refuses. `refusal` says which, and how to go ahead."},
	{model.CodeInternal, false, "Something else failed."},
	{model.CodeUnavailable, false, "This server has no leader, or sheds load and sets Retry-After. Try another, or later."},
}

func asJSON(s *schema) content { return content{"application/json": {s}} }

// Document returns the OpenAPI file. It reads comments from the module at root.
func Document(t testing.TB, root string, served []api.Operation, words map[string]Words) string {
	s := &schemas{source{t, root, map[string]bool{}, map[string]string{}, map[string][]string{}}, map[string]*schema{}, map[string]reflect.Type{}, true}
	for _, o := range served {
		if hasBody(o) {
			s.describeValue(o.In)
		}
	}
	s.inRequest = false
	var file struct {
		Paths      map[string]map[string]operation
		Components struct {
			Security  map[string]map[string]string `yaml:"securitySchemes"`
			Responses map[model.Code]response
			Schemas   map[string]*schema
		}
	}
	file.Paths, file.Components.Responses, file.Components.Schemas = map[string]map[string]operation{}, map[model.Code]response{}, s.named
	file.Components.Security = map[string]map[string]string{"certificate": {"type": "mutualTLS", "description": "The node.crt and node.key of a person's directory. The certificate gives the role."}}
	for _, failure := range failures {
		file.Components.Responses[failure.code] = response{Description: failure.meaning, Content: asJSON(s.refer(reflect.TypeFor[model.Error]()))}
	}
	for _, o := range served {
		if file.Paths[o.Route.Path] == nil {
			file.Paths[o.Route.Path] = map[string]operation{}
		}
		file.Paths[o.Route.Path][strings.ToLower(o.Route.Method)] = s.operation(o, words[o.Route.Pattern()])
	}
	text, err := yaml.MarshalWithOptions(file, yaml.IndentSequence(true))
	if err != nil {
		t.Fatal(err)
	}
	return preamble + string(text)
}

func hasBody(o api.Operation) bool { return o.In != nil && o.In != reflect.TypeFor[api.Empty]() }

var wildcard = regexp.MustCompile(`\{(\w+)\}`)

func (s *schemas) operation(o api.Operation, words Words) operation {
	described := operation{ID: words.ID, Summary: words.Summary, Security: []map[string][]model.Role{}, Responses: map[string]response{}}
	var roles []string
	for _, role := range o.Route.Roles {
		if !role.IsMember() {
			roles, described.Security = append(roles, string(role)), append(described.Security, map[string][]model.Role{"certificate": {role}})
		}
	}
	described.Description = "Roles: " + strings.Join(roles, ", ") + "."
	for _, name := range wildcard.FindAllStringSubmatch(o.Route.Path, -1) {
		kind := of("string")
		if name[1] == "id" {
			kind = of("integer")
		}
		described.Parameters = append(described.Parameters, parameter{Name: name[1], In: "path", Required: true, Schema: kind})
	}
	for _, p := range words.Query {
		described.Parameters = append(described.Parameters, parameter{Name: p.Name, In: "query", Description: p.Description, Schema: s.describeValue(p.Type)})
	}
	fail := func(code model.Code) {
		described.Responses[fmt.Sprint(api.HTTPStatus(code))] = response{Ref: "#/components/responses/" + string(code)}
	}
	switch text := (content{"text/plain": {of("string")}}); {
	case o.Out == nil && roles == nil:
		described.Description = "Also on the health address, in plain HTTP and with no certificate."
		described.Responses["200"] = response{Description: "It passes.", Content: text}
		described.Responses["503"] = response{Description: "It does not, and the text says why.", Content: text}
	case o.Out == nil:
		described.Description += " Also on the health address, in plain HTTP, to callers with a private address."
		described.Responses["200"] = response{Description: "Prometheus's text format.", Content: text}
		fail(model.CodeForbidden)
		fail(model.CodeUnavailable)
	default:
		described.Responses["200"] = response{Description: "Done.", Content: asJSON(s.describe(o.Out, false))}
		for _, failure := range failures {
			if !failure.changes || o.Route.Method != http.MethodGet {
				fail(failure.code)
			}
		}
	}
	if hasBody(o) {
		described.Body = &response{Content: asJSON(s.describeValue(o.In))}
	}
	return described
}
