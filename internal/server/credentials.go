package server

import (
	"context"
	"net/http"
)

func (s *server) credentialRoutes(*http.ServeMux) {}

func (s *server) keepCredentials(context.Context) {}
