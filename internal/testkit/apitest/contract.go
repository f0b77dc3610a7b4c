// Package apitest writes the OpenAPI file from the routes that a server serves, and holds replies to it.
package apitest

import (
	"bytes"
	"fmt"
	"io"
	"net/http"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
)

// Contract is an OpenAPI file that is valid.
type Contract struct {
	// Routes are in no order.
	Routes []*routers.Route
	mux    http.ServeMux
}

// documented carries a route through the mux, which matches paths as the server's does.
type documented struct {
	http.Handler
	route *routers.Route
}

// Load reads and validates a file.
func Load(file string) (*Contract, error) {
	loader := openapi3.NewLoader()
	spec, err := loader.LoadFromFile(file)
	if err != nil {
		return nil, err
	}
	contract := new(Contract)
	for path, item := range spec.Paths.Map() {
		for method, operation := range item.Operations() {
			route := &routers.Route{Spec: spec, Path: path, PathItem: item, Method: method, Operation: operation}
			contract.Routes = append(contract.Routes, route)
			contract.mux.Handle(method+" "+path, documented{route: route})
		}
	}
	return contract, spec.Validate(loader.Context)
}

// Has reports whether the file has a request's route.
func (c *Contract) Has(request *http.Request) bool { return c.route(request) != nil }

func (c *Contract) route(request *http.Request) *routers.Route {
	handler, _ := c.mux.Handler(request)
	found, _ := handler.(documented)
	return found.route
}

// Check says how a reply differs from what the file promises. It consumes the reply's body.
// If the server has accepted the request, the file must accept its body too.
func (c *Contract) Check(request *http.Request, body []byte, reply *http.Response) error {
	input := &openapi3filter.RequestValidationInput{Request: request.Clone(request.Context()), Route: c.route(request)}
	if input.Route == nil {
		return fmt.Errorf("the OpenAPI file lacks %s %s", request.Method, request.URL.Path)
	}
	if wanted := input.Route.Operation.RequestBody; wanted != nil && reply.StatusCode == http.StatusOK {
		input.Request.Header.Set("Content-Type", "application/json")
		input.Request.Body = io.NopCloser(bytes.NewReader(body))
		if err := openapi3filter.ValidateRequestBody(request.Context(), input, wanted.Value); err != nil {
			return err
		}
	}
	return openapi3filter.ValidateResponse(request.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: input, Status: reply.StatusCode, Header: reply.Header, Body: reply.Body,
		Options: &openapi3filter.Options{IncludeResponseStatus: true},
	})
}
