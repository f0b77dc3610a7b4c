package server

import "net/http"

func (s *server) custodyRoutes(*http.ServeMux) {}
